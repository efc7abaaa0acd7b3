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
	// MaxBytes bounds a tenant's schemas, which its storage limit does not count.
	MaxBytes = 32 << 20
	// MaxSchemaBytes bounds one.
	MaxSchemaBytes = 1 << 20

	freshness = 5 * time.Second
)

// ErrFull is at those bounds.
var ErrFull = fmt.Errorf("it needs a new schema, and the built-in registry holds only %s of them, of up to %s each", tenants.Size(MaxBytes), tenants.Size(MaxSchemaBytes))

// Topic is a tenant's built-in registry: a compacted topic with one record for each Version.
//
// An id comes from a hash of its schema, so writers need not agree on a counter, and no id ever
// comes to mean another schema, even if the topic is lost.
type Topic struct {
	cluster kafka.Cluster
	name    string

	mu       sync.Mutex
	writer   *kgo.Client
	readAt   time.Time
	versions []Version
	byID     map[int32]string
	size     int
}

// InTopic does no I/O.
func InTopic(cluster kafka.Cluster, name string) *Topic { return &Topic{cluster: cluster, name: name} }

// refresh reads the topic, unless it has been read after a time.
func (t *Topic) refresh(ctx context.Context, unlessAfter time.Time) error {
	if t.readAt.After(unlessAfter) {
		return nil
	}
	fresh := Topic{readAt: time.Now(), byID: map[int32]string{}}
	if _, err := t.cluster.ReadTopic(ctx, t.name, func() tenants.Size { return 0 }, func(r *kgo.Record) error {
		var v Version
		err := json.Unmarshal(r.Value, &v)
		fresh.add(v)
		return err
	}); err != nil {
		return err
	}
	t.readAt, t.versions, t.byID, t.size = fresh.readAt, fresh.versions, fresh.byID, fresh.size
	return nil
}

func (t *Topic) add(v Version) {
	if !t.has(v) {
		t.versions, t.byID[v.ID], t.size = append(t.versions, v), v.Schema, t.size+len(v.Schema)
	}
}

func (t *Topic) has(v Version) bool {
	return slices.ContainsFunc(t.versions, func(known Version) bool { return known.ID == v.ID && known.Subject == v.Subject })
}

// propose returns the version that a schema is or would be.
func (t *Topic) propose(subject, schema string) Version {
	hash := sha256.Sum256([]byte(schema))
	v := Version{Subject: subject, Version: 1, ID: int32(binary.BigEndian.Uint32(hash[:])%math.MaxInt32) + 1, Schema: schema}
	for t.byID[v.ID] != "" && t.byID[v.ID] != schema {
		v.ID = v.ID%math.MaxInt32 + 1
	}
	for _, known := range t.versions {
		if known.Subject == subject {
			v.Version = max(v.Version, known.Version+1)
		}
	}
	return v
}

// Register implements Registry. The schema is in Kafka before any record that names it can be.
func (t *Topic) Register(ctx context.Context, subject, schema string) (id int32, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	v := t.propose(subject, schema)
	if !t.has(v) {
		err = t.refresh(ctx, time.Now().Add(-freshness))
	}
	if v = t.propose(subject, schema); err != nil || t.has(v) {
		return v.ID, err
	}
	if t.size+len(schema) > MaxBytes || len(schema) > MaxSchemaBytes {
		return 0, ErrFull
	}
	if t.writer == nil {
		if t.writer, err = t.cluster.Client(kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(int32(kafka.MaxBatchBytes(kafka.MaxCheckpointBytes)))); err != nil {
			return 0, err
		}
	}
	if err := t.write(ctx, v); err != nil {
		return 0, kafka.Explain(err)
	}
	t.add(v)
	return v.ID, nil
}

// write does not wait for the client, which holds on to a record that it has once sent.
func (t *Topic) write(ctx context.Context, v Version) error {
	ctx, cancel := context.WithTimeout(ctx, kafka.Patience)
	defer cancel()
	value, _ := json.Marshal(v)
	answer := make(chan error, 1)
	t.writer.Produce(ctx, &kgo.Record{Topic: t.name, Key: fmt.Append(nil, v.Subject, "/", v.ID), Value: value}, func(_ *kgo.Record, err error) { answer <- err })
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Schema implements Registry.
func (t *Topic) Schema(ctx context.Context, id int32) (schema string, err error) {
	asked := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byID[id] == "" {
		err = t.refresh(ctx, asked)
	}
	return t.byID[id], err
}

// Versions returns all that were there when it was called. The caller must not change them.
func (t *Topic) Versions(ctx context.Context) ([]Version, error) {
	asked := time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	err := t.refresh(ctx, asked)
	return slices.Clip(t.versions), err
}

// Close implements Registry. A Topic that has only been read needs none.
func (t *Topic) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.writer != nil {
		t.writer.Close()
	}
}
