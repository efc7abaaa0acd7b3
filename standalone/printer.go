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
	"github.com/headgate-cdc/headgate/dataplane/engine"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/folder"
	"github.com/headgate-cdc/headgate/tenants"
)

// printer is a target and an engine.Sink that writes JSON lines, and keeps its state in a file.
// Lines are written before the state, so a crash between the two repeats them.
type printer struct {
	out     io.Writer
	file    string
	lock    io.Closer
	failed  chan error
	failing sync.Once

	// turn guards state. A commit keeps it until its lines are written, even if the engine has given up on it.
	turn      chan struct{}
	state     printerState
	abandoned atomic.Bool
}

type printerState struct {
	Entries map[string]json.RawMessage `json:"entries"`
	// Written has the topics of which there has been a line.
	Written map[string]bool `json:"written"`
}

func newPrinterState() printerState {
	return printerState{map[string]json.RawMessage{}, map[string]bool{}}
}

func openPrinter(options Options) (*printer, error) {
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
	p := &printer{out: options.Out, file: filepath.Join(dir, options.Spec.Name+".json"), lock: lock, failed: make(chan error, 1), turn: make(chan struct{}, 1), state: newPrinterState()}
	text, err := os.ReadFile(p.file)
	if err == nil {
		err = json.Unmarshal(text, &p.state)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(fmt.Errorf("read %s: %w", p.file, err), lock.Close())
	}
	return p, nil
}

func (p *printer) await(ctx context.Context) error {
	select {
	case p.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *printer) release() { <-p.turn }

func (p *printer) ReadCheckpoint(ctx context.Context) (map[string][]byte, error) {
	if err := p.await(ctx); err != nil {
		return nil, err
	}
	defer p.release()
	p.abandoned.Store(false)
	entries := map[string][]byte{}
	for key, value := range p.state.Entries {
		entries[key] = value
	}
	return entries, nil
}

var errUnread = connectors.Retry("Nothing is reading the output.")

// Commit ends with ctx even if the reader has stalled, since the source's shutdown would wait for us.
func (p *printer) Commit(ctx context.Context, batch *format.Batch, checkpoint ...kafka.Entry) error {
	if p.abandoned.Load() {
		return errUnread
	}
	if err := p.await(ctx); err != nil {
		return err
	}
	lines, topics := appendLines(nil, batch), map[string]bool{}
	for _, record := range batch.Records {
		topics[record.Topic.Name] = true
	}
	done := make(chan error, 1)
	go func() {
		defer p.release()
		done <- p.write(lines, topics, checkpoint)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		p.abandoned.Store(true)
		return ctx.Err()
	}
}

func (p *printer) write(lines []byte, topics map[string]bool, checkpoint []kafka.Entry) (err error) {
	defer func() {
		if err != nil {
			p.abandoned.Store(true)
			p.failing.Do(func() { p.failed <- err })
		}
	}()
	if len(lines) > 0 {
		if _, err := p.out.Write(lines); err != nil {
			return fmt.Errorf("write the records: %w", err)
		}
		if file, ok := p.out.(*os.File); ok {
			_ = file.Sync() // which only a regular file can
		}
	}
	maps.Copy(p.state.Written, topics)
	for _, entry := range checkpoint {
		if p.state.Entries[entry.Key] = entry.Value; entry.Value == nil {
			delete(p.state.Entries, entry.Key)
		}
	}
	text, err := json.Marshal(p.state)
	if err != nil {
		return err
	}
	return folder.WritePrivate(p.file, text)
}

func appendLines(dst []byte, batch *format.Batch) []byte {
	orNull := func(span format.Span) []byte {
		if text := batch.Bytes(span); text != nil {
			return text
		}
		return []byte("null")
	}
	for i := range batch.Records {
		r := &batch.Records[i]
		headers := map[string]string{}
		for _, header := range batch.Headers(r) {
			headers[header.Name] = string(batch.Bytes(header.Value))
		}
		headersJSON, _ := json.Marshal(headers)
		dst = fmt.Appendf(dst, `{"topic":%q,"key":%s,"value":%s,"headers":%s}`+"\n", r.Topic.Name, orNull(r.Key), orNull(r.Value), headersJSON)
	}
	return dst
}

func (*printer) TopicIDs(_ context.Context, topics ...string) (map[string]string, error) {
	ids := map[string]string{}
	for _, topic := range topics {
		ids[topic] = topic
	}
	return ids, nil
}

func (p *printer) EndOffsets(ctx context.Context, _ ...string) (map[string]int64, error) {
	if err := p.await(ctx); err != nil {
		return nil, err
	}
	defer p.release()
	ends := map[string]int64{}
	for topic := range p.state.Written {
		ends[topic] = 1
	}
	return ends, nil
}

// Lines take no tenant's storage, and outlast any one engine.
func (*printer) TakeCensus(context.Context, func(string) bool) (kafka.Census, error) {
	return kafka.Census{}, nil
}
func (*printer) Stored() tenants.Size { return 0 }
func (*printer) Close()               {}

func (p *printer) load(ctx context.Context, key string) ([]byte, error) {
	entries, err := p.ReadCheckpoint(ctx)
	return entries[key], err
}

func (p *printer) save(ctx context.Context, entry kafka.Entry) error {
	if _, err := p.ReadCheckpoint(ctx); err != nil {
		return err
	}
	return p.Commit(ctx, &format.Batch{}, entry)
}

func (p *printer) configure(config *engine.Config) { config.Sink = p }

func (*printer) missing(context.Context, connectors.Layout) ([]string, error) { return nil, nil }
func (*printer) ensure(context.Context, connectors.Layout, []string) error    { return nil }

// erase does not wait for a write that is stuck. Should that end after all, it brings back only the record of a slot that is gone.
func (p *printer) erase(context.Context, []string) error {
	select {
	case p.turn <- struct{}{}:
		defer p.release()
		p.state = newPrinterState()
	default:
	}
	return os.RemoveAll(p.file)
}

func (p *printer) failure() <-chan error { return p.failed }

func (p *printer) close() { _ = p.lock.Close() }

// unpartitioned takes from a spec what only Kafka has.
func unpartitioned(spec connectors.Spec) connectors.Spec {
	spec.Topics.Partitions, spec.Topics.Compact, spec.Tables = 1, false, slices.Clone(spec.Tables)
	for i := range spec.Tables {
		spec.Tables[i].Partitions = 0
	}
	return spec
}
