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
)

// local is a target and a pipeline.Destination that passes records to a Handler, and keeps its state in a file.
// Records are handled before the state is written, so a crash between the two repeats them.
type local struct {
	handle Handler
	// awaitsHandler says that the handler ends with its context, so that close can wait for it.
	awaitsHandler bool
	file          string
	lock          io.Closer
	// failed receives the first error that ends the run.
	failed   chan error
	failOnce sync.Once

	// busy is a lock on state that can be waited for with a context. A commit holds it until its records are
	// handled, even if the pipeline has given up on that commit.
	busy  chan struct{}
	state localState
	// abandoned says that a commit's outcome is unknown to the pipeline. No other may follow it until the checkpoint
	// has been read again.
	abandoned atomic.Bool
}

// localState is the content of the state file.
type localState struct {
	Entries map[string]json.RawMessage `json:"entries"`
	// Written has the topics of which there has been a record.
	Written map[string]bool `json:"written"`
}

func newLocalState() localState {
	return localState{Entries: map[string]json.RawMessage{}, Written: map[string]bool{}}
}

// stateDir returns the folder of the state file. Without a StateDir it is a cache folder that is always the same for
// one connector, so that the next run finds what a killed one has left.
func stateDir(options Options) (string, error) {
	if options.StateDir != "" {
		return options.StateDir, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("give --state-dir, since there is no cache folder: %w", err)
	}
	database := sha256.Sum256([]byte(options.Spec.Source.Redacted().URL))
	return filepath.Join(cache, "headgate-run", fmt.Sprintf("%s-%.8x", options.Spec.Name, database)), nil
}

func openLocal(options Options) (*local, error) {
	dir, err := stateDir(options)
	if err != nil {
		return nil, err
	}
	lock, err := folder.Lock(dir)
	if err != nil {
		return nil, err
	}
	l := &local{
		handle:        options.Handler,
		awaitsHandler: options.Handler != nil,
		file:          filepath.Join(dir, options.Spec.Name+".json"),
		lock:          lock,
		failed:        make(chan error, 1),
		busy:          make(chan struct{}, 1),
		state:         newLocalState(),
	}
	if l.handle == nil {
		l.handle = printTo(options.Out)
	}
	if err := l.readFile(); err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", l.file, err), lock.Close())
	}
	return l, nil
}

func (l *local) readFile() error {
	text, err := os.ReadFile(l.file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(text, &l.state)
}

func (l *local) acquire(ctx context.Context) error {
	select {
	case l.busy <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *local) release() { <-l.busy }

func (l *local) ReadCheckpoint(ctx context.Context) (map[string][]byte, error) {
	if err := l.acquire(ctx); err != nil {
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
	if err := l.acquire(ctx); err != nil {
		return err
	}
	records := recordsOf(batches)
	done := make(chan error, 1)
	go func() {
		defer l.release()
		err := l.write(ctx, records, checkpoint)
		l.failIfFatal(err)
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		l.abandoned.Store(true)
		return ctx.Err()
	}
}

// failIfFatal ends the run at any error but a connectors.StatusError, after which the pipeline starts again from the
// checkpoint.
func (l *local) failIfFatal(err error) {
	if _, recoverable := errors.AsType[*connectors.StatusError](err); recoverable || err == nil {
		return
	}
	l.abandoned.Store(true)
	l.failOnce.Do(func() { l.failed <- err })
}

// write hands the records over, and then saves the checkpoint. The caller holds the lock.
func (l *local) write(ctx context.Context, records []Record, checkpoint []kafka.Entry) error {
	// The topics are noted first, because the handler may change the records.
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
		if entry.Value == nil {
			delete(l.state.Entries, entry.Key)
		} else {
			l.state.Entries[entry.Key] = entry.Value
		}
	}
	text, err := json.Marshal(l.state)
	if err != nil {
		return fmt.Errorf("encode the state: %w", err)
	}
	if err := folder.WritePrivate(l.file, text); err != nil {
		return fmt.Errorf("save the state: %w", err)
	}
	return nil
}

// Capabilities says that the handler gets records before their checkpoint is saved, and that none can be read back.
func (*local) Capabilities() pipeline.Capabilities { return pipeline.Capabilities{TakesAnyTopic: true} }

func (l *local) EndOffsets(ctx context.Context, _ ...string) (map[string]int64, error) {
	if err := l.acquire(ctx); err != nil {
		return nil, err
	}
	defer l.release()
	ends := map[string]int64{}
	for topic := range l.state.Written {
		ends[topic] = 1
	}
	return ends, nil
}

// Close does nothing, since the handler and the state outlast any one attempt.
func (*local) Close() {}

func (l *local) load(ctx context.Context, key string) ([]byte, error) {
	entries, err := l.ReadCheckpoint(ctx)
	if err != nil {
		return nil, err
	}
	return entries[key], nil
}

func (l *local) save(ctx context.Context, entry kafka.Entry) error {
	// Reading waits for a commit that the pipeline has given up on, and allows the next.
	if _, err := l.ReadCheckpoint(ctx); err != nil {
		return err
	}
	return l.Commit(ctx, nil, entry)
}

func (l *local) configure(config *pipeline.Config) {
	config.OpenDestination = func(context.Context) (pipeline.Destination, error) { return l, nil }
}

func (*local) adoptable(context.Context, connectors.Source) (map[string]connectors.ExistingTopic, error) {
	return nil, nil
}

// existing reports every topic, since a topic is only a name in the records here.
func (*local) existing(_ context.Context, resolved connectors.ResolvedSpec) (map[string]bool, error) {
	existing := map[string]bool{}
	for _, name := range resolved.Topics() {
		existing[name] = true
	}
	return existing, nil
}

func (*local) ensure(context.Context, connectors.ResolvedSpec, []string) error { return nil }

// erase does not wait for a write that is stuck. Should that end after all, it brings back only the record of a slot
// that is gone.
func (l *local) erase(context.Context, []string) error {
	select {
	case l.busy <- struct{}{}:
		defer l.release()
		l.state = newLocalState()
	default:
	}
	return os.RemoveAll(l.file)
}

func (l *local) failure() <-chan error { return l.failed }

func (l *local) close() {
	if l.awaitsHandler {
		l.busy <- struct{}{}
	}
	_ = l.lock.Close()
}

// unpartitioned takes from a spec what only Kafka has.
func unpartitioned(spec connectors.Spec) connectors.Spec {
	spec.Topics.Partitions = 1
	spec.Topics.Compact = false
	spec.Tables = slices.Clone(spec.Tables)
	for i := range spec.Tables {
		spec.Tables[i].Partitions = 0
	}
	return spec
}
