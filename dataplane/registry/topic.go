package registry

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	// MaxBytes bounds all of a tenant's schemas together, because its storage limit does not count them.
	MaxBytes = 32 << 20
	// MaxSchemaBytes bounds one schema.
	MaxSchemaBytes = 1 << 20

	// maxIndexAge is how old a reading of the topic may be when a schema is added on the strength of it.
	maxIndexAge = 5 * time.Second
)

// ErrFull says that a schema would pass MaxBytes or MaxSchemaBytes. Its text explains why a record cannot be sent.
var ErrFull = fmt.Errorf("it needs a new schema, and the built-in registry holds only %s of them, of up to %s each",
	tenants.Size(MaxBytes), tenants.Size(MaxSchemaBytes))

// Topic is a tenant's built-in registry: a compacted topic with one record for each Version.
//
// An id comes from a hash of its schema, so writers need not agree on a counter, and no id ever
// comes to mean another schema, even if the topic is lost.
type Topic struct {
	cluster kafka.Cluster
	name    string

	mu sync.Mutex
	// writer is nil until a schema is added.
	writer *kgo.Client
	// index has what the topic held at readAt, and what was added here since.
	index  index
	readAt time.Time
}

// InTopic returns the registry that is kept in a topic. It does no I/O.
func InTopic(cluster kafka.Cluster, name string) *Topic { return &Topic{cluster: cluster, name: name} }

// Register implements Registry. The schema is in Kafka before any record that names it can be.
func (t *Topic) Register(ctx context.Context, subject, schema string) (int32, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	version := t.index.versionFor(subject, schema)
	if t.index.has(version) {
		return version.ID, nil
	}
	if err := t.refresh(ctx, time.Now().Add(-maxIndexAge)); err != nil {
		return 0, err
	}
	version = t.index.versionFor(subject, schema)
	if t.index.has(version) {
		return version.ID, nil
	}
	if t.index.bytes+len(schema) > MaxBytes || len(schema) > MaxSchemaBytes {
		return 0, ErrFull
	}
	if err := t.write(ctx, version); err != nil {
		return 0, err
	}
	t.index.add(version)
	return version.ID, nil
}

// Schema implements Registry.
func (t *Topic) Schema(ctx context.Context, id int32) (string, error) {
	calledAt := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.index.schemas[id] == "" {
		if err := t.refresh(ctx, calledAt); err != nil {
			return "", err
		}
	}
	return t.index.schemas[id], nil
}

// Versions returns all the versions that were there when it was called. The caller must not change them.
func (t *Topic) Versions(ctx context.Context) ([]Version, error) {
	calledAt := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.refresh(ctx, calledAt); err != nil {
		return nil, err
	}
	return slices.Clip(t.index.versions), nil
}

// Close implements Registry. A Topic that has only been read need not be closed.
func (t *Topic) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.writer != nil {
		t.writer.Close()
	}
}

// refresh reads the topic, unless the last reading began after the given time.
// Callers that waited for the lock together thus share one reading.
func (t *Topic) refresh(ctx context.Context, unlessAfter time.Time) error {
	if t.readAt.After(unlessAfter) {
		return nil
	}
	began := time.Now()
	var fresh index
	unlimited := func() tenants.Size { return 0 }
	_, err := t.cluster.ReadTopic(ctx, t.name, unlimited, func(record *kgo.Record) error {
		var version Version
		if err := json.Unmarshal(record.Value, &version); err != nil {
			return fmt.Errorf("decode version: %w", err)
		}
		fresh.add(version)
		return nil
	})
	if err != nil {
		return fmt.Errorf("read schemas: %w", err)
	}
	t.index = fresh
	t.readAt = began
	return nil
}

func (t *Topic) write(ctx context.Context, version Version) error {
	if t.writer == nil {
		maxBatch := int32(kafka.MaxBatchBytes(kafka.MaxCheckpointBytes))
		writer, err := t.cluster.Client(kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(maxBatch))
		if err != nil {
			return fmt.Errorf("make schema writer: %w", err)
		}
		t.writer = writer
	}
	value, err := json.Marshal(version)
	if err != nil {
		return fmt.Errorf("encode version: %w", err)
	}
	record := &kgo.Record{Topic: t.name, Key: fmt.Appendf(nil, "%s/%d", version.Subject, version.ID), Value: value}

	// ProduceSync could outlast ctx, because the client does not give up on a record once it has sent it.
	ctx, cancel := context.WithTimeout(ctx, kafka.StallTimeout)
	defer cancel()
	answer := make(chan error, 1)
	t.writer.Produce(ctx, record, func(_ *kgo.Record, err error) { answer <- err })
	select {
	case err = <-answer:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return kafka.Explain(fmt.Errorf("write schema: %w", err))
	}
	return nil
}

// index is a set of versions. Its zero value is empty.
type index struct {
	versions []Version
	schemas  map[int32]string
	bytes    int
}

func (x *index) has(version Version) bool {
	return slices.ContainsFunc(x.versions, func(known Version) bool {
		return known.ID == version.ID && known.Subject == version.Subject
	})
}

func (x *index) add(version Version) {
	if x.has(version) {
		return
	}
	if x.schemas == nil {
		x.schemas = map[int32]string{}
	}
	x.versions = append(x.versions, version)
	x.schemas[version.ID] = version.Schema
	x.bytes += len(version.Schema)
}

// versionFor returns the schema as the subject's next version, with the id that it has or would get.
func (x *index) versionFor(subject, schema string) Version {
	hash := sha256.Sum256([]byte(schema))
	id := int32(binary.BigEndian.Uint32(hash[:])%math.MaxInt32) + 1
	for x.schemas[id] != "" && x.schemas[id] != schema { // On a collision, the next free id is taken.
		id = id%math.MaxInt32 + 1
	}
	number := 1
	for _, known := range x.versions {
		if known.Subject == subject {
			number = max(number, known.Version+1)
		}
	}
	return Version{Subject: subject, Version: number, ID: id, Schema: schema}
}
