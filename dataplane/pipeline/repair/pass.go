package repair

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/buffer"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/schedule"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/verify"
	"github.com/headgate-cdc/headgate/tenants"
)

// pass reads a table and its topic once.
type pass struct {
	comparer  *comparer
	retention verify.Retention

	watch      changeWatch
	topic      topicReader
	comparison *verify.Comparison
	// shape is the table's as it was read, and expired says that the topic has lost its oldest records.
	shape   *event.Table
	expired bool
	left    leftKeys
}

func (p *pass) run(ctx context.Context) error {
	env, scheduler := p.comparer.env, p.comparer.scheduler
	release, err := env.AwaitTurn(ctx)
	if err != nil {
		return err
	}
	defer release()

	var cp checkpoint.Checkpoint
	err = scheduler.Call(schedule.Task{Run: func(e *emit.Emitter) error {
		cp = e.Current()
		p.watch.table = cp.Table(p.comparer.topic)
		e.Route(p.watch.table.ID).Watch(&p.watch)
		return nil
	}})
	if err != nil {
		return err
	}
	t := p.watch.table
	defer scheduler.Post(schedule.Task{Run: func(e *emit.Emitter) error {
		e.Route(t.ID).Unwatch(&p.watch)
		return nil
	}})

	p.topic = newTopicReader(ctx, env, &cp, t)
	p.comparison = &verify.Comparison{Columns: p.topic.columns(), Keyed: t.HasKey(), Retention: p.retention}
	defer p.comparison.Close()
	if err := p.readTable(ctx, &cp); err != nil {
		scheduler.Post(p.comparer.hurryPoll)
		return fmt.Errorf("read table: %w", err)
	}
	if err := p.readTopic(ctx); err != nil {
		return err
	}
	mustSend, err := p.judge(ctx)
	if err != nil || !mustSend {
		return err
	}
	return p.sendCorrections(ctx)
}

func (p *pass) readTable(ctx context.Context, cp *checkpoint.Checkpoint) error {
	scan := tableScan{
		env:   p.comparer.env,
		table: p.watch.table,
		salt:  cp.Setup().Salt,
		epoch: cp.Epoch,
		paced: p.comparer.corrections.Paced,
		into:  p.comparison,
	}
	err := scan.run(ctx)
	p.shape = scan.shape
	return err
}

// readTopic first waits until the topic has every change that the table's chunks have seen.
func (p *pass) readTopic(ctx context.Context) error {
	seen, err := p.comparer.env.Source.Reader().Position(ctx)
	if err != nil {
		return fmt.Errorf("read position: %w", err)
	}
	var altered error
	err = p.commitUpTo(ctx, seen, func(e *emit.Emitter) {
		// What the stream sends from here on may be missing from the topic as it is read.
		p.watch.listing = p.comparer.corrections.Updates && p.watch.table.HasKey()
		altered = p.watch.requireUnaltered(e)
	})
	if err != nil {
		return err
	}
	if altered != nil {
		return altered
	}

	p.expired, err = p.topic.read(ctx, p.comparison.AddRecord)
	if err != nil {
		return err
	}
	// Deletes that stand for a truncate would look older than they are.
	err = p.comparer.scheduler.Call(schedule.Task{Run: func(e *emit.Emitter) error {
		altered = p.watch.requireUnaltered(e)
		return nil
	}})
	if err != nil {
		return err
	}
	return altered
}

// commitUpTo runs a function once the stream has passed a position, and waits until all up to there is committed.
func (p *pass) commitUpTo(ctx context.Context, position event.Position, run func(*emit.Emitter)) error {
	var marked checkpoint.Checkpoint
	err := p.comparer.scheduler.Call(schedule.Task{After: position, Run: func(e *emit.Emitter) error {
		run(e)
		e.Mark(buffer.Promptly)
		marked = e.Current()
		return nil
	}})
	if err != nil {
		return err
	}
	return p.comparer.env.AwaitCommit(ctx, marked)
}

// judge fills in the comparer's outcome, and reports whether there are corrections to send.
func (p *pass) judge(ctx context.Context) (mustSend bool, err error) {
	c, keyed := p.comparer, p.comparison.Keyed
	if p.expired && !keyed {
		return false, cannotCompare(
			"The topic's oldest records have expired, and without a key the rest cannot be matched to rows.")
	}
	isFirst := !c.judged
	found, err := p.tally(isFirst && keyed)
	if err != nil {
		return false, err
	}
	c.outcome.Expired = p.expired
	c.outcome.ExtraKeys = found.extraKeys
	if isFirst {
		c.outcome.Found = found.shown
		c.judged = true
	}

	switch {
	case found.ambiguous:
		return false, cannotCompare("Some rows share a key, so the topic cannot stand for them.")
	case found.toSend == 0 || !keyed || p.expired && c.corrections.NeedsAllKeys:
		return false, nil
	case !isFirst || !c.corrections.WithinStorage:
		return true, nil
	}
	fits, err := c.env.Fits(ctx, found.toSend)
	if err != nil {
		return false, fmt.Errorf("measure storage: %w", err)
	}
	if !fits {
		c.outcome.TooLarge = found.toSend
	}
	return fits, nil
}

// differences sums up what a pass has found.
type differences struct {
	shown connectors.TableVerification
	// extraKeys is as in plan.Outcome, and ambiguous as in verify.Summary.
	extraKeys uint64
	ambiguous bool
	// toSend is about the size of the corrections that are allowed.
	toSend tenants.Size
}

func (p *pass) tally(listKeys bool) (found differences, err error) {
	summary, err := p.comparison.Differences(p.expired, func(d verify.Difference) error {
		if d.Fault == verify.Extra {
			found.extraKeys += xxhash.Sum64String(d.Key) | 1
		}
		if p.comparer.sends(d.Fault) {
			found.toSend += tenants.Size(d.RowBytes) + tenants.Size(len(d.Key))
		}
		if listKeys {
			p.list(&found.shown, d)
		}
		return nil
	})
	found.shown.Counts = summary.Counts
	found.ambiguous = summary.Ambiguous
	return found, err
}

// list shows a wrong key to the tenant, if there is room for it.
func (p *pass) list(shown *connectors.TableVerification, d verify.Difference) {
	var list *[]json.RawMessage
	switch d.Fault {
	case verify.Missing:
		list = &shown.MissingKeys
	case verify.Extra:
		list = &shown.ExtraKeys
	case verify.Different:
		list = &shown.DifferentKeys
	default:
		return
	}
	room := p.comparer.listRoom
	if len(*list) >= maxListedKeys || *room == 0 {
		return
	}
	if key := p.topic.keyJSON([]byte(d.Key)); len(key) < *room && json.Valid([]byte(key)) {
		*list = append(*list, json.RawMessage(key))
		*room -= len(key)
	}
}

// changeWatch tells a pass what the stream has done to its table. Only the stream's goroutine uses it.
type changeWatch struct {
	// table is as it was when the pass began.
	table     *checkpoint.Table
	truncated bool
	// keys has those that were changed since listing was set.
	listing bool
	keys    verify.KeySet
}

// NoteChange implements emit.Watcher.
func (w *changeWatch) NoteChange(r *emit.Route, change *event.Change) {
	if change.Op == event.Truncate {
		w.truncated = true
	}
	if !w.listing {
		return
	}
	projected := r.Projection.Apply(change)
	for _, row := range [...]event.Row{projected.Before, projected.After} {
		if row != nil {
			w.keys.Add(r.Encoder.AppendKey(nil, row))
		}
	}
}

// requireUnaltered fails if what the pass has read is of no more use.
func (w *changeWatch) requireUnaltered(e *emit.Emitter) error {
	now := e.Checkpoint.Table(w.table.Topic)
	if w.truncated || now.ShapeVersion != w.table.ShapeVersion || now.Divergence >= source.Unsendable {
		return source.ErrAltered
	}
	return nil
}
