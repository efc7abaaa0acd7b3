package provision

import "context"

// Topic is one of the topics that a connector is to have.
type Topic struct {
	Name string
	// InUse says that a stream has been writing to it. If it is missing, it was deleted. That is a gap, which the
	// pipeline must be left to find, so the topic is not made again.
	InUse bool
	// Reconfigure says that its settings are to be applied even if it exists.
	Reconfigure bool
}

// TopicMaker is a Kafka cluster, together with the lasting record of one connector's topics in it.
type TopicMaker interface {
	// Existing reports which of the connector's topics exist. It fails if one exists that the connector may not use.
	Existing(ctx context.Context) (map[string]bool, error)
	// Claim records topics as Headgate's, which allows it to delete them.
	Claim(ctx context.Context, names []string) error
	// Ensure makes those of the topics that are missing, and applies the settings of the others.
	Ensure(ctx context.Context, names []string) error
}

// MakeTopics makes the topics that are new. It claims each one first, so that a crash leaves none behind unrecorded.
func MakeTopics(ctx context.Context, maker TopicMaker, topics []Topic) error {
	existing, err := maker.Existing(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, topic := range topics {
		isNew := !existing[topic.Name] && !topic.InUse
		isOutdated := existing[topic.Name] && topic.Reconfigure
		if isNew || isOutdated {
			names = append(names, topic.Name)
		}
	}
	if err := maker.Claim(ctx, names); err != nil {
		return err
	}
	return maker.Ensure(ctx, names)
}
