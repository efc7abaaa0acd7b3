package broker

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
)

// Adoptable returns the existing topics that a connector may take over, which are those that holds accepts.
// It returns none unless the connector also takes over from another reader.
func (a *Admin) Adoptable(
	ctx context.Context, src connectors.Source, holds func(topic string) bool,
) (map[string]connectors.ExistingTopic, error) {
	if !src.TakesOver() {
		return nil, nil
	}
	counts, err := a.PartitionCounts(ctx)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(counts, func(topic string, _ int32) bool { return !holds(topic) })
	sizes, err := a.MeasureTopics(ctx, holds)
	if err != nil {
		return nil, err
	}

	existing := map[string]connectors.ExistingTopic{}
	for names := range slices.Chunk(slices.Collect(maps.Keys(counts)), namesPerRequest) {
		described, err := a.client.DescribeTopicConfigs(ctx, names...)
		if err != nil {
			return nil, kafka.Explain(fmt.Errorf("describe topics: %w", err))
		}
		for _, topic := range described {
			if err := ignore(topic.Err, kerr.UnknownTopicOrPartition, kerr.TopicAuthorizationFailed); err != nil {
				return nil, kafka.Explain(fmt.Errorf("describe %s: %w", topic.Name, err))
			}
			found := existingTopic(topic.Configs)
			found.Partitions = counts[topic.Name]
			found.Bytes = sizes.Size(topic.Name)
			existing[topic.Name] = found
		}
	}
	return existing, nil
}

func existingTopic(configs []kadm.Config) connectors.ExistingTopic {
	var topic connectors.ExistingTopic
	for _, config := range configs {
		switch config.Key {
		case "cleanup.policy":
			topic.Compact = strings.Contains(config.MaybeValue(), "compact")
		case "retention.ms":
			// A value beyond 40 bits, which is 17 years, is cut to that, so that it cannot overflow a Duration.
			milliseconds, _ := strconv.ParseInt(config.MaybeValue(), 10, 40)
			topic.Retention = time.Duration(milliseconds) * time.Millisecond
		}
	}
	return topic
}
