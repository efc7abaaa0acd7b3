package repair

import (
	"context"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/schedule"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/verify"
)

const (
	// correctionBatchBytes is how much the stream's goroutine is given at a time, between two transactions.
	correctionBatchBytes = 512 << 10
	correctionOverhead   = 128
)

// pendingCorrection is one that has been read from disk, and waits for the stream's goroutine.
type pendingCorrection struct {
	correction verify.Correction
	difference verify.Difference
	// keyJSON is set for a delete.
	keyJSON string
}

// sendCorrections returns once they are committed.
func (p *pass) sendCorrections(ctx context.Context) error {
	var batch []pendingCorrection
	var batchBytes int64
	_, err := p.comparison.Differences(p.expired, func(d verify.Difference) error {
		if !p.comparer.sends(d.Fault) {
			return nil
		}
		correction, retained, err := p.comparison.Correction(d)
		if err != nil || !retained {
			p.left.add(d)
			return err
		}
		pending := pendingCorrection{correction: correction, difference: d}
		if d.Fault == verify.Extra {
			pending.keyJSON = p.topic.keyJSON(correction.Key)
		}
		batch = append(batch, pending)
		batchBytes += d.RowBytes + int64(len(correction.Last.JSON)) + correctionOverhead
		if batchBytes < correctionBatchBytes {
			return nil
		}
		full := batch
		batch, batchBytes = nil, 0
		return p.sendBatch(full)
	})
	if err != nil {
		return err
	}
	if err := p.sendBatch(batch); err != nil {
		return err
	}
	if p.comparer.corrections.Deletes {
		p.comparer.outcome.ExtraKeys = 0
	}
	return p.commitUpTo(ctx, event.Position{}, func(*emit.Emitter) {})
}

func (p *pass) sendBatch(batch []pendingCorrection) error {
	// That the table has been altered ends the pass, but not the stream.
	var altered error
	err := p.comparer.scheduler.Call(schedule.Task{Run: func(e *emit.Emitter) error {
		r := e.Route(p.watch.table.ID)
		if p.watch.requireUnaltered(e) != nil || !e.Prepare(r, p.shape, e.Checkpoint.Position) {
			altered = source.ErrAltered
			return nil
		}
		c := corrector{emitter: e, route: r, columns: p.comparison.Columns}
		for _, pending := range batch {
			if err := p.correct(c, pending); err != nil {
				return err
			}
		}
		return nil
	}})
	if err != nil {
		return err
	}
	return altered
}

// correct runs in the stream's goroutine, while the pass waits.
func (p *pass) correct(c corrector, pending pendingCorrection) (err error) {
	correction, outcome := pending.correction, &p.comparer.outcome
	// The stream has made such a key right. But the set can be mistaken, so the next pass looks at it again.
	if p.watch.keys.MayHave(correction.Key) {
		p.left.add(pending.difference)
		return nil
	}

	var sent bool
	count := &outcome.Sent
	if correction.Row == nil {
		count = &outcome.Deleted
		sent, err = c.sendDelete(correction.Key, pending.keyJSON, correction.Last)
	} else {
		sent, err = c.sendRow(correction.Row, correction.Last)
	}
	if err != nil {
		return err
	}
	if sent {
		*count++
	} else {
		outcome.Refused = true
	}
	return c.emitter.WaitForRoom(c.emitter.Current)
}
