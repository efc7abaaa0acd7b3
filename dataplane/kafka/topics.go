package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

var errTopicUnknown = errors.New("the broker does not know a topic")

// TopicIDs returns the ids of those topics that exist. A broker can lag behind the cluster, so a topic counts as
// gone only if it stays unknown for a while. It may be called during a Commit.
func (p *Producer) TopicIDs(ctx context.Context, topics ...string) (map[string]string, error) {
	if len(topics) == 0 { // A request for no topics would list them all.
		return nil, nil
	}
	policy := retry.Policy{
		Pause: 500 * time.Millisecond,
		Tries: 4,
		If:    func(err error) bool { return errors.Is(err, errTopicUnknown) },
	}
	var ids map[string]string
	err := policy.Do(ctx, func() (err error) {
		ids, err = p.requestTopicIDs(ctx, topics)
		if err == nil && len(ids) != len(topics) {
			return errTopicUnknown
		}
		return err
	})
	if errors.Is(err, errTopicUnknown) {
		err = ctx.Err() // If the tries were cut short, they do not show that the topic is gone.
	}
	if err != nil {
		return nil, Explain(err)
	}
	return ids, nil
}

// metadataRequest returns a request for the given topics, or for all if none are given.
func metadataRequest(topics []string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return request
}

// requestTopicIDs sends its own request, because kadm would answer from the client's cache.
func (p *Producer) requestTopicIDs(ctx context.Context, topics []string) (map[string]string, error) {
	response, err := metadataRequest(topics).RequestWith(ctx, p.client)
	if err != nil {
		return nil, fmt.Errorf("read topic ids: %w", err)
	}
	ids := map[string]string{}
	for _, topic := range response.Topics {
		err := kerr.ErrorForCode(topic.ErrorCode)
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("read topic ids: %w", err)
		}
		if topic.TopicID == [16]byte{} {
			return nil, connectors.Block("Kafka reports no topic ids, so Headgate could not notice a topic that " +
				"was deleted and recreated. The operator must upgrade Kafka.")
		}
		ids[*topic.Topic] = kadm.TopicID(topic.TopicID).String()
	}
	return ids, nil
}

// EndOffsets returns each topic's end offset, summed over its partitions.
func (p *Producer) EndOffsets(ctx context.Context, topics ...string) (map[string]int64, error) {
	if len(topics) == 0 {
		return nil, nil
	}
	listed, err := kadm.NewClient(p.client).ListEndOffsets(ctx, topics...)
	if err == nil {
		err = listed.Error()
	}
	if err != nil {
		return nil, Explain(fmt.Errorf("list end offsets: %w", err))
	}
	ends := map[string]int64{}
	listed.Each(func(partition kadm.ListedOffset) { ends[partition.Topic] += partition.Offset })
	return ends, nil
}
