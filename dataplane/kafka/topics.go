package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/connectors"
)

// TopicIDs returns the ids of those of the topics that exist. A broker can lag behind the
// cluster, so a topic counts as gone only if it stays unknown for a while. It may run beside Commit.
func (p *Producer) TopicIDs(ctx context.Context, topics ...string) (map[string]string, error) {
	if len(topics) == 0 { // asking for none would list all
		return nil, nil
	}
	const tries, pause = 4, 500 * time.Millisecond
	for try := 1; ; try++ {
		ids, err := p.askTopicIDs(ctx, topics)
		if err != nil || len(ids) == len(topics) || try == tries {
			return ids, Explain(err)
		}
		select {
		case <-ctx.Done():
			return nil, Explain(ctx.Err())
		case <-time.After(pause):
		}
	}
}

// metadataOf returns a request for some topics, or for all if there are none.
func metadataOf(topics []string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return request
}

// askTopicIDs sends its own request, because kadm would answer from the client's cache.
func (p *Producer) askTopicIDs(ctx context.Context, topics []string) (map[string]string, error) {
	response, err := metadataOf(topics).RequestWith(ctx, p.client)
	if err != nil {
		return nil, err
	}
	ids := map[string]string{}
	for _, topic := range response.Topics {
		switch err := kerr.ErrorForCode(topic.ErrorCode); {
		case errors.Is(err, kerr.UnknownTopicOrPartition):
		case err != nil:
			return nil, err
		case topic.TopicID == [16]byte{}:
			return nil, connectors.Block("Kafka tells no topic ids, so a topic that was made anew would go unnoticed. The operator must upgrade it.")
		default:
			ids[*topic.Topic] = kadm.TopicID(topic.TopicID).String()
		}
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
	ends := map[string]int64{}
	listed.Each(func(partition kadm.ListedOffset) { ends[partition.Topic] += partition.Offset })
	return ends, Explain(err)
}
