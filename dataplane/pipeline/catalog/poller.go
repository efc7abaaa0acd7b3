// Package catalog polls a source's catalog for what its stream would tell late or never, and acts on what it finds.
package catalog

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/schedule"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

const (
	// The pause between two polls is minPause, or if that is longer, pauseFactor times as long as the last one took.
	minPause    = 3 * time.Second
	pauseFactor = 20
	pollTimeout = 2 * time.Minute
)

// Poller runs one poll at a time beside a stream. Only the stream's goroutine uses it.
type Poller struct {
	source    source.Source
	scheduler *schedule.Scheduler
	// report is given, after each poll, a text that is empty unless the resolved spec is out of date.
	report func(unrouted string)

	begun, ended int
	// complete says that the last poll has left no table open.
	complete bool
	// urgent says that something has hinted at a change.
	urgent bool
	next   time.Time
	// begunAt is the stream's position when the last poll began.
	begunAt event.Position
	// completeUpTo precedes all changes to the catalog that no poll has dealt with.
	completeUpTo event.Position
}

// NewPoller returns a poller whose first poll is due.
func NewPoller(src source.Source, scheduler *schedule.Scheduler, report func(unrouted string)) *Poller {
	return &Poller{source: src, scheduler: scheduler, report: report}
}

// Hurry has the next poll begin as soon as it can.
func (p *Poller) Hurry() { p.urgent = true }

// HurryTask is Hurry for work in the background.
func (p *Poller) HurryTask() schedule.Task {
	return schedule.Task{Run: func(*emit.Emitter) error {
		p.Hurry()
		return nil
	}}
}

// IsComplete reports whether the last poll has dealt with every table.
func (p *Poller) IsComplete() bool { return p.complete }

// IsHurried reports whether a poll is wanted at once.
func (p *Poller) IsHurried() bool { return p.urgent }

// Covers reports whether the polls have dealt with every change to the catalog that precedes a position.
func (p *Poller) Covers(position event.Position) bool { return p.completeUpTo.Covers(position) }

// Count is how many polls had begun at some moment.
type Count int

// Count returns the count of now.
func (p *Poller) Count() Count { return Count(p.begun) }

// HasPolledSince reports whether a poll that began after some moment has ended.
func (p *Poller) HasPolledSince(moment Count) bool { return p.ended > int(moment) }

// IsLevelWith reports whether no poll is running, and the stream has not moved since the last began.
func (p *Poller) IsLevelWith(position event.Position) bool {
	return p.begun == p.ended && p.begunAt.Equal(position)
}

// StartIfDue begins a poll if one is due.
func (p *Poller) StartIfDue(cp *checkpoint.Checkpoint) {
	if p.begun > p.ended || !p.isDue(cp) {
		return
	}
	p.begun++
	p.urgent = false
	p.begunAt = cp.Position
	from := *cp
	p.scheduler.Go(func(ctx context.Context) (schedule.Task, error) {
		began := time.Now()
		result, err := read(ctx, p.source, &from)
		took := time.Since(began)
		return schedule.Task{After: result.after, Run: func(e *emit.Emitter) error {
			p.ended++
			p.next = time.Now().Add(max(minPause, pauseFactor*took))
			return p.apply(e, result)
		}}, err
	})
}

func (p *Poller) isDue(cp *checkpoint.Checkpoint) bool {
	awaitsPoll := func(t *checkpoint.Table) bool { return t.IsAt(checkpoint.Describing) || t.IsAt(checkpoint.Confirming) }
	if p.urgent || p.complete && cp.Any(awaitsPoll) {
		return true
	}
	if !time.Now().After(p.next) {
		return false
	}
	// While the log stands still, so does the catalog. But a table that is not being sent may be waiting for us.
	mayReturn := func(t *checkpoint.Table) bool { return t.Divergence == source.Unsendable }
	return !p.complete || !cp.Position.Equal(p.begunAt) || cp.Any(mayReturn)
}

// poll is one look at the catalog.
type poll struct {
	// tables are the checkpoint's when it began.
	tables  []*checkpoint.Table
	reading source.CatalogReading
	// after is what the stream must pass before the poll is acted on. It is zero if nothing has changed.
	after event.Position
}

// read runs in the background.
func read(ctx context.Context, src source.Source, from *checkpoint.Checkpoint) (poll, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	request := source.CatalogRequest{
		State:  from.Source,
		Tables: checkpoint.ForSource(from.Tables()),
		Afresh: map[event.TableID]bool{},
		Poll:   true,
	}
	for _, t := range from.Tables() {
		if t.IsAt(checkpoint.Describing) {
			request.Afresh[t.ID] = true
		}
	}
	reading, err := src.Catalog().Describe(ctx, request)
	if err != nil {
		return poll{}, fmt.Errorf("poll catalog: %w", err)
	}

	result := poll{tables: from.Tables(), reading: reading}
	if !slices.ContainsFunc(result.tables, result.differs) {
		return result, nil
	}
	result.after = reading.Position
	// What has happened to all tables at once must not be told as the fate of single ones, which snapshots would heal.
	return result, src.Log().CheckCapture(ctx, from.Source)
}

// differs reports whether the poll shows anything new about a table.
func (p poll) differs(t *checkpoint.Table) bool {
	now, exists := p.reading.Tables[t.ID]
	return t.IsAltered(p.reading) || exists && now.Name != t.Name
}

// misplaced returns a fingerprint of the tables that have been given a name which calls for another topic or choice.
// It is empty if there are none.
func (p poll) misplaced(spec *connectors.Spec) string {
	var fingerprint uint32
	for _, t := range p.tables {
		now, exists := p.reading.Tables[t.ID]
		if !exists || now.Name == t.RoutedName {
			continue
		}
		hadThatName := func(other *checkpoint.Table) bool { return other.RoutedName == now.Name }
		if spec.Forbids(now.Name, t.Choice) || slices.ContainsFunc(p.tables, hadThatName) {
			fingerprint = crc32.Update(fingerprint, crc32.IEEETable, fmt.Append(nil, t.ID, now.Name))
		}
	}
	if fingerprint == 0 {
		return ""
	}
	return fmt.Sprint(fingerprint)
}
