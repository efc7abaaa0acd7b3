// Package engine embeds Headgate in a Go program: it passes a database's rows, and then
// its changes, to a function. It needs no Kafka and no control plane.
//
//	err := engine.Run(ctx, engine.Options{
//		Spec: connectors.Spec{
//			Name:   "cache",
//			Source: connectors.Source{URL: "postgres://cdc:secret@localhost/shop"},
//			Tables: []connectors.TableEntry{{Name: "public.products"}},
//		},
//		StateDir: "state",
//	}, func(ctx context.Context, batch []engine.Record) error {
//		// Apply the records in order.
//		return nil
//	})
//
// The position is saved only after the handler has succeeded, so nothing is ever skipped, and what
// came just before an error or a crash comes again. A handler that applies records in order, by
// key, ends with exactly the table. One that must not repeat itself can go by Record.ID.
package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/standalone"
	"github.com/headgate-cdc/headgate/internal/document"
)

// Options describes a stream.
type Options struct {
	// Spec is as for any connector, except that its encoding must be JSON.
	Spec connectors.Spec
	// StateDir is a folder for the position, which one process at a time may use. On PostgreSQL it goes with a
	// slot, and that keeps WAL until Remove is called.
	StateDir string
	// UntilCaughtUp has Run return once it has handled all that was committed before it began.
	UntilCaughtUp bool
	// Recopy takes a new snapshot of the tables that need one, or if none does, of every table.
	Recopy bool
	// MaxRecordBytes is 16 MiB unless it is set.
	MaxRecordBytes int
	// Log is slog's default unless it is set. It gets the handler's errors. Headgate itself logs no row data.
	Log *slog.Logger
}

// Handler takes a batch that is not empty, in commit order, and may keep it. One call ends before the next begins.
// It must return when ctx ends. After an error the records come again, a little later each time, and
// perhaps in other batches.
type Handler func(ctx context.Context, batch []Record) error

// Run prepares the source unless an earlier run has, and streams until ctx ends; it then returns nil.
// It waits out a source that goes away, and returns an error when a person is needed.
func Run(ctx context.Context, options Options, handle Handler) error {
	run, err := options.standalone()
	if err != nil {
		return err
	}
	run.Handler = func(ctx context.Context, records []standalone.Record) error {
		batch := make([]Record, len(records))
		for i, record := range records {
			batch[i] = Record(record)
		}
		if err := handle(ctx, batch); err != nil {
			// Only the text is passed on, so that the pipeline cannot take the handler's error for one of its own.
			cause := errors.New(err.Error())
			return connectors.Retry("The handler has failed, and gets the records again.").Because(cause)
		}
		return nil
	}
	err = standalone.Run(ctx, run)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// Remove drops the saved position, with any slot and publication.
func Remove(ctx context.Context, options Options) error {
	run, err := options.standalone()
	if err != nil {
		return err
	}
	return standalone.Remove(ctx, run, false)
}

// standalone checks the options, and fills in their defaults.
func (o Options) standalone() (standalone.Options, error) {
	if o.StateDir == "" {
		return standalone.Options{}, errors.New("set StateDir to a folder that outlasts the process")
	}
	// Reading the spec back from JSON holds it to the same schema as a file.
	text, err := json.Marshal(o.Spec)
	if err != nil {
		return standalone.Options{}, fmt.Errorf("encode spec: %w", err)
	}
	if _, err := document.ReadSpec(bytes.NewReader(text), nil); err != nil {
		return standalone.Options{}, err
	}
	spec := o.Spec.WithDefaults()
	if err := spec.Validate(); err != nil {
		return standalone.Options{}, err
	}
	return standalone.Options{
		Spec:           spec,
		StateDir:       o.StateDir,
		UntilCaughtUp:  o.UntilCaughtUp,
		Recopy:         o.Recopy,
		MaxRecordBytes: cmp.Or(o.MaxRecordBytes, 16<<20),
		Log:            cmp.Or(o.Log, slog.Default()),
	}, nil
}
