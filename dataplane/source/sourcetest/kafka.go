package sourcetest

import (
	"context"
	"hash/crc32"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/tenants"
)

// Kafka keeps one connector's topics and checkpoint in memory, with Kafka's transactions and fencing.
// The zero Kafka is empty. It is safe for concurrent use.
type Kafka struct {
	// Fault, unless it is nil, is called before each use by a pipeline, which fails with its error.
	// It is called again after each commit, whose answer can thus be lost. It must be set before any use.
	Fault func() error
	// SendTime is how long each write takes, and ReadTime each reading of a topic.
	// They must not be changed while a pipeline runs.
	SendTime, ReadTime time.Duration

	mu         sync.Mutex
	topics     map[string][]*kgo.Record
	checkpoint map[string][]byte
	// holder is the one producer that is not fenced.
	holder *producer
}

// Open is a pipeline.Config's OpenDestination.
func (k *Kafka) Open(context.Context) (pipeline.Destination, error) {
	if err := k.fault(); err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.topics == nil {
		k.topics = map[string][]*kgo.Record{}
		k.checkpoint = map[string][]byte{}
	}
	k.holder = &producer{kafka: k}
	return k.holder, nil
}

func (k *Kafka) fault() error {
	if k.Fault == nil {
		return nil
	}
	return k.Fault()
}

// Records returns a topic's committed records, in the order in which they were written.
func (k *Kafka) Records(topic string) []*kgo.Record {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clip(k.topics[topic])
}

// Checkpoint returns the committed checkpoint's records.
func (k *Kafka) Checkpoint() map[string][]byte {
	k.mu.Lock()
	defer k.mu.Unlock()
	return maps.Clone(k.checkpoint)
}

// producer is a pipeline.Destination and its pipeline.Store.
type producer struct {
	kafka *Kafka
	// open has the records of the open transaction.
	open []*kgo.Record
	// failure is its first error, which every later write returns too.
	failure error
}

func (p *producer) Capabilities() pipeline.Capabilities {
	return pipeline.Capabilities{Transactional: true, Store: p}
}

func (p *producer) ReadCheckpoint(context.Context) (map[string][]byte, error) {
	return p.kafka.Checkpoint(), p.kafka.fault()
}

func (p *producer) Send(_ context.Context, batches format.Batches) error {
	time.Sleep(p.kafka.SendTime)
	if err := p.kafka.fault(); err != nil {
		// As in Kafka, a transaction that has failed is aborted, and its producer is of no more use.
		p.open = nil
		p.failure = err
	}
	if p.failure != nil {
		return p.failure
	}
	for _, batch := range batches {
		for i := range batch.Records {
			p.open = append(p.open, copyRecord(batch, &batch.Records[i]))
		}
	}
	return nil
}

func copyRecord(batch *format.Batch, r *format.Record) *kgo.Record {
	record := &kgo.Record{
		Topic:     r.Topic.Name,
		Partition: r.Partition,
		Key:       slices.Clone(batch.Bytes(r.Key)),
		Value:     slices.Clone(batch.Bytes(r.Value)),
	}
	if r.Partition == format.ByKey {
		record.Partition = int32(crc32.ChecksumIEEE(record.Key) % uint32(r.Topic.Partitions))
	}
	for _, header := range batch.Headers(r) {
		value := slices.Clone(batch.Bytes(header.Value))
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: header.Name, Value: value})
	}
	return record
}

func (p *producer) Commit(ctx context.Context, batches format.Batches, checkpoint ...kafka.Entry) error {
	if err := p.Send(ctx, batches); err != nil {
		return err
	}
	p.failure = p.commit(checkpoint)
	if p.failure == nil {
		p.failure = p.kafka.fault()
	}
	return p.failure
}

func (p *producer) commit(checkpoint []kafka.Entry) error {
	k := p.kafka
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.holder != p {
		return kafka.ErrFenced
	}
	for _, record := range p.open {
		record.Offset = int64(len(k.topics[record.Topic]))
		k.topics[record.Topic] = append(k.topics[record.Topic], record)
	}
	p.open = nil
	for _, entry := range checkpoint {
		k.checkpoint[entry.Key] = entry.Value
	}
	return nil
}

func (p *producer) EndOffsets(_ context.Context, topics ...string) (map[string]int64, error) {
	ends := map[string]int64{}
	for _, topic := range topics {
		ends[topic] = int64(len(p.kafka.Records(topic)))
	}
	return ends, p.kafka.fault()
}

func (*producer) Close() {}

func (p *producer) TopicIDs(_ context.Context, topics ...string) (map[string]string, error) {
	ids := map[string]string{}
	for _, topic := range topics {
		ids[topic] = "id of " + topic
	}
	return ids, p.kafka.fault()
}

func (*producer) MeasureTopics(context.Context, func(string) bool, ...string) (kafka.TopicSizes, error) {
	return kafka.TopicSizes{}, nil
}

func (*producer) Stored() tenants.Size { return 0 }

func (p *producer) ReadTopic(_ context.Context, topic string, visit func(*kgo.Record) error) (map[int32]int64, error) {
	if err := p.kafka.fault(); err != nil {
		return nil, err
	}
	records := p.kafka.Records(topic)
	time.Sleep(p.kafka.ReadTime)
	for _, record := range records {
		if err := visit(record); err != nil {
			return nil, err
		}
	}
	return nil, nil
}
