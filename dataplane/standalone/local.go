package standalone

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/internal/lib/folder"
	"github.com/headgate-cdc/headgate/tenants"
)

// local is a target and a pipeline.Sink that passes records to a Handler, and keeps its state in a file.
// Records are handled before the state is written, so a crash between the two repeats them.
type local struct {
	handle Handler
	// patient says that the handler ends with its context, and so is waited for.
	patient bool
	file    string
	lock    io.Closer
	failed  chan error
	failing sync.Once

	// turn guards state. A commit keeps it until its records are handled, even if the engine has given up on it.
	turn      chan struct{}
	state     localState
	abandoned atomic.Bool
}

type localState struct {
	Entries map[string]json.RawMessage `json:"entries"`
	// Written has the topics of which there has been a record.
	Written map[string]bool `json:"written"`
}

func newLocalState() localState {
	return localState{map[string]json.RawMessage{}, map[string]bool{}}
}

func openLocal(options Options) (*local, error) {
	dir := options.StateDir
	if dir == "" { // always the same for one connector, so that the next run finds what a killed one has left
		cache, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("give --state-dir, since there is no cache folder: %w", err)
		}
		dir = filepath.Join(cache, "headgate-run", fmt.Sprintf("%s-%.8x", options.Spec.Name, sha256.Sum256([]byte(options.Spec.Source.Redacted().URL))))
	}
	lock, err := folder.Lock(dir)
	if err != nil {
		return nil, err
	}
	l := &local{handle: options.Handler, patient: options.Handler != nil, file: filepath.Join(dir, options.Spec.Name+".json"), lock: lock, failed: make(chan error, 1), turn: make(chan struct{}, 1), state: newLocalState()}
	if l.handle == nil {
		l.handle = printTo(options.Out)
	}
	text, err := os.ReadFile(l.file)
	if err == nil {
		err = json.Unmarshal(text, &l.state)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(fmt.Errorf("read %s: %w", l.file, err), lock.Close())
	}
	return l, nil
}

func (l *local) await(ctx context.Context) error {
	select {
	case l.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *local) release() { <-l.turn }

func (l *local) ReadCheckpoint(ctx context.Context) (map[string][]byte, error) {
	if err := l.await(ctx); err != nil {
		return nil, err
	}
	defer l.release()
	l.abandoned.Store(false)
	entries := map[string][]byte{}
	for key, value := range l.state.Entries {
		entries[key] = value
	}
	return entries, nil
}

var errUnread = connectors.Retry("Nothing is reading the output.")

// Send hands records over at once, since a handler has no transaction to hold them in.
func (l *local) Send(ctx context.Context, batches format.Batches) error {
	return l.Commit(ctx, batches)
}

// Commit ends with ctx even if the reader has stalled, since the source's shutdown would wait for us.
func (l *local) Commit(ctx context.Context, batches format.Batches, checkpoint ...kafka.Entry) error {
	if l.abandoned.Load() {
		return errUnread
	}
	if err := l.await(ctx); err != nil {
		return err
	}
	records, done := recordsOf(batches), make(chan error, 1)
	go func() {
		defer l.release()
		done <- l.write(ctx, records, checkpoint)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		l.abandoned.Store(true)
		return ctx.Err()
	}
}

// write ends the run at any error but a halt, after which the engine starts again from the state.
func (l *local) write(ctx context.Context, records []Record, checkpoint []kafka.Entry) (err error) {
	defer func() {
		if _, halt := errors.AsType[*connectors.StatusError](err); err != nil && !halt {
			l.abandoned.Store(true)
			l.failing.Do(func() { l.failed <- err })
		}
	}()
	written := maps.Clone(l.state.Written)
	for _, record := range records {
		written[record.Topic] = true
	}
	if len(records) > 0 {
		if err := l.handle(ctx, records); err != nil {
			return err
		}
	}
	if len(checkpoint) == 0 && len(written) == len(l.state.Written) {
		return nil
	}
	l.state.Written = written
	for _, entry := range checkpoint {
		if l.state.Entries[entry.Key] = entry.Value; entry.Value == nil {
			delete(l.state.Entries, entry.Key)
		}
	}
	text, err := json.Marshal(l.state)
	if err != nil {
		return err
	}
	return folder.WritePrivate(l.file, text)
}

func (*local) TopicIDs(_ context.Context, topics ...string) (map[string]string, error) {
	ids := map[string]string{}
	for _, topic := range topics {
		ids[topic] = topic
	}
	return ids, nil
}

func (l *local) EndOffsets(ctx context.Context, _ ...string) (map[string]int64, error) {
	if err := l.await(ctx); err != nil {
		return nil, err
	}
	defer l.release()
	ends := map[string]int64{}
	for topic := range l.state.Written {
		ends[topic] = 1
	}
	return ends, nil
}

// Records take no tenant's storage, and outlast any one engine.
func (*local) MeasureTopics(context.Context, func(string) bool, ...string) (kafka.TopicSizes, error) {
	return kafka.TopicSizes{}, nil
}
func (*local) Stored() tenants.Size { return 0 }
func (*local) Close()               {}

func (l *local) load(ctx context.Context, key string) ([]byte, error) {
	entries, err := l.ReadCheckpoint(ctx)
	return entries[key], err
}

func (l *local) save(ctx context.Context, entry kafka.Entry) error {
	if _, err := l.ReadCheckpoint(ctx); err != nil {
		return err
	}
	return l.Commit(ctx, nil, entry)
}

func (l *local) configure(config *pipeline.Config) { config.Destination = l }

func (*local) adoptable(context.Context, connectors.Source) (map[string]connectors.ExistingTopic, error) {
	return nil, nil
}
func (*local) missing(context.Context, connectors.ResolvedSpec) ([]string, error) { return nil, nil }
func (*local) ensure(context.Context, connectors.ResolvedSpec, []string) error    { return nil }

// erase does not wait for a write that is stuck. Should that end after all, it brings back only the record of a slot that is gone.
func (l *local) erase(context.Context, []string) error {
	select {
	case l.turn <- struct{}{}:
		defer l.release()
		l.state = newLocalState()
	default:
	}
	return os.RemoveAll(l.file)
}

func (l *local) failure() <-chan error { return l.failed }

func (l *local) close() {
	if l.patient {
		l.turn <- struct{}{}
	}
	_ = l.lock.Close()
}

// unpartitioned takes from a spec what only Kafka has.
func unpartitioned(spec connectors.Spec) connectors.Spec {
	spec.Topics.Partitions, spec.Topics.Compact, spec.Tables = 1, false, slices.Clone(spec.Tables)
	for i := range spec.Tables {
		spec.Tables[i].Partitions = 0
	}
	return spec
}
