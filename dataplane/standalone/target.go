package standalone

import (
	"context"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/provision"
)

// target is where records and state go: a Kafka cluster, or a handler and a state folder.
type target interface {
	// load returns an entry of the state, or nil if there is none.
	load(ctx context.Context, key string) ([]byte, error)
	save(ctx context.Context, entry kafka.Entry) error
	// configure points a pipeline at the target.
	configure(config *pipeline.Config)
	// adoptable returns the topics that a connector with that source may take over.
	adoptable(ctx context.Context, src connectors.Source) (map[string]connectors.ExistingTopic, error)
	// existing reports which of a resolved spec's topics need not be made. It fails if one is unfit for use.
	existing(ctx context.Context, resolved connectors.ResolvedSpec) (map[string]bool, error)
	// ensure makes or configures the named topics of a resolved spec.
	ensure(ctx context.Context, resolved connectors.ResolvedSpec, names []string) error
	// erase deletes some topics, and then the state.
	erase(ctx context.Context, topics []string) error
	// failure yields an error once nothing more can ever be sent.
	failure() <-chan error
	close()
}

// makeTopics makes the topics of a resolved spec, but for those that are in use already. It saves the state.
func (r *runner) makeTopics(ctx context.Context, resolved connectors.ResolvedSpec, inUse []string) error {
	resized := r.state.MaxRecordBytes != r.options.MaxRecordBytes
	var topics []provision.Topic
	for _, name := range resolved.Topics() {
		topics = append(topics, provision.Topic{
			Name:        name,
			InUse:       slices.Contains(inUse, name),
			Reconfigure: resized && slices.Contains(r.state.MadeTopics, name),
		})
	}
	if err := provision.MakeTopics(ctx, topicMaker{runner: r, resolved: resolved}, topics); err != nil {
		return err
	}
	r.state.MaxRecordBytes = r.options.MaxRecordBytes
	return nil
}

// topicMaker is the provision.TopicMaker of a run. A topic that the user has made is used as it is, and never claimed.
type topicMaker struct {
	runner   *runner
	resolved connectors.ResolvedSpec
}

func (m topicMaker) Existing(ctx context.Context) (map[string]bool, error) {
	return m.runner.target.existing(ctx, m.resolved)
}

func (m topicMaker) Claim(ctx context.Context, names []string) error {
	made := slices.Concat(m.runner.state.MadeTopics, names)
	slices.Sort(made)
	m.runner.state.MadeTopics = slices.Compact(made)
	return m.runner.save(ctx)
}

func (m topicMaker) Ensure(ctx context.Context, names []string) error {
	return m.runner.target.ensure(ctx, m.resolved, names)
}
