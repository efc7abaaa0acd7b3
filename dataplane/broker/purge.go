package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
)

// EndsOf returns the end offset of each of a topic's partitions, in their order. It fails if any is unknown.
func (a *Admin) EndsOf(ctx context.Context, topic string, partitions int32) ([]int64, error) {
	listed, err := a.Ends(ctx, []string{topic})
	if err != nil {
		return nil, err
	}
	ends := make([]int64, max(int(partitions), len(listed)))
	for number := range ends {
		end, known := listed[Partition{topic, int32(number)}]
		if !known {
			return nil, fmt.Errorf("partition %d of %s has no end offset", number, topic)
		}
		ends[number] = end
	}
	return ends, nil
}

// DeleteRecordsBelow deletes each partition's records below its offset in ends. It can be repeated.
func (a *Admin) DeleteRecordsBelow(ctx context.Context, topic Topic, ends []int64) (err error) {
	// Kafka deletes records only where the cleanup policy includes delete, so a compacted topic has that for a moment.
	// With unlimited retention, the policy deletes nothing by itself.
	if topic.isCompacted() {
		defer func() { err = errors.Join(err, a.ConfigureTopics(ctx, []Topic{topic})) }()
		deletable := []kadm.AlterConfig{
			{Name: "cleanup.policy", Value: new("compact,delete")},
			setting("retention.ms", -1),
		}
		if err := a.ConfigureTopics(ctx, []Topic{{Name: topic.Name, Settings: deletable}}); err != nil {
			return err
		}
	}
	var cuts kadm.Offsets
	for number, end := range ends {
		cuts.AddOffset(topic.Name, int32(number), end, -1)
	}
	// The brokers learn of a new policy a moment after the controller.
	return kafka.Explain(pollFor(kafka.StallTimeout).Do(ctx, func() error {
		deleted, err := a.client.DeleteRecords(ctx, cuts)
		return errors.Join(err, deleted.Error())
	}))
}

func (t Topic) isCompacted() bool {
	return slices.ContainsFunc(t.Settings, func(s kadm.AlterConfig) bool {
		return s.Name == "cleanup.policy" && *s.Value == "compact"
	})
}
