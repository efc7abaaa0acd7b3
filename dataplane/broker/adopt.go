package broker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
)

// Adoptable returns the topics that a connector may take over: those that holds chooses, or none unless it takes over a slot.
func (a *Admin) Adoptable(ctx context.Context, src connectors.Source, holds func(topic string) bool) (map[string]connectors.ExistingTopic, error) {
	if src.Slot == "" {
		return nil, nil
	}
	counts, err := a.PartitionCounts(ctx)
	maps.DeleteFunc(counts, func(topic string, _ int32) bool { return !holds(topic) })
	census, censusErr := a.Census(ctx, holds)
	existing, err := map[string]connectors.ExistingTopic{}, errors.Join(err, censusErr)
	for names := range slices.Chunk(slices.Collect(maps.Keys(counts)), 500) {
		described, failure := a.client.DescribeTopicConfigs(ctx, names...)
		for _, topic := range described {
			found := connectors.ExistingTopic{Partitions: counts[topic.Name], Bytes: census.Size(topic.Name)}
			for _, config := range topic.Configs {
				switch config.Key {
				case "cleanup.policy":
					found.Compact = strings.Contains(config.MaybeValue(), "compact")
				case "retention.ms":
					millis, _ := strconv.ParseInt(config.MaybeValue(), 10, 40) // which stops at 17 years
					found.Retention = time.Duration(millis) * time.Millisecond
				}
			}
			existing[topic.Name], failure = found, errors.Join(failure, unless(unless(topic.Err, kerr.UnknownTopicOrPartition), kerr.TopicAuthorizationFailed))
		}
		err = errors.Join(err, kafka.Explain(failure))
	}
	return existing, err
}
