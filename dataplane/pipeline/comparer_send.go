package pipeline

import (
	"errors"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/verify"
)

// correctionBatchBytes is how much the stream's goroutine is given at a time, between two transactions.
const correctionBatchBytes = 512 << 10

// correctionSender sends the corrections of one pass.
type correctionSender struct {
	comparer   *comparer
	watch      *changeWatch
	shape      *event.Table
	topic      topicReader
	comparison *verify.Comparison
	left       *nextPass

	batch      []pendingCorrection
	batchBytes int64
}

type pendingCorrection struct {
	verify.Correction
	difference verify.Difference
	// shownKey is set for a delete.
	shownKey string
}

// send returns once the corrections are in Kafka.
func (s *correctionSender) send(expired bool) error {
	c := s.comparer
	_, err := s.comparison.Differences(expired, func(d verify.Difference) error {
		if !c.policy.sends(d.Fault) {
			return nil
		}
		correction, retained, err := s.comparison.Correction(d)
		if err != nil || !retained {
			s.left.add(d)
			return err
		}
		pending := pendingCorrection{Correction: correction, difference: d}
		if d.Fault == verify.Extra {
			pending.shownKey = s.topic.shownKey(correction.Key)
		}
		const overhead = 128
		s.batch = append(s.batch, pending)
		s.batchBytes += d.RowBytes + int64(len(correction.Last.JSON)) + overhead
		if s.batchBytes < correctionBatchBytes {
			return nil
		}
		return s.flush()
	})
	if err == nil {
		err = s.flush()
	}
	if err != nil {
		return err
	}
	if c.policy.deletes {
		c.outcome.extraKeys = 0
	}
	err = c.passed(0, func() {})
	return err
}

func (s *correctionSender) flush() error {
	st := s.comparer.steward
	var altered error
	err := st.call(0, func() error {
		r := st.route(s.watch.table.OID)
		altered = s.watch.requireUnaltered(r.table)
		if altered == nil && !st.prepare(r, s.shape, uint64(st.cp.LSN)) {
			altered = errTableAltered
		}
		if altered != nil {
			return nil
		}
		return s.correct(corrector{st.courier, r, s.comparison.Columns})
	})
	s.batch, s.batchBytes = nil, 0
	return errors.Join(err, altered)
}

// correct runs in the stream's goroutine, while the comparer's waits.
func (s *correctionSender) correct(corrections corrector) error {
	st, result := s.comparer.steward, &s.comparer.outcome
	for _, pending := range s.batch {
		if s.watch.keys.MayHave(pending.Key) {
			s.left.add(pending.difference) // The set may be mistaken.
			continue
		}
		var err error
		if pending.Row == nil {
			var sent bool
			sent, err = corrections.sendDelete(pending.Key, pending.shownKey, pending.Last)
			result.count(&result.deleted, sent)
		} else {
			letters := corrections.route.deadLetters
			err = corrections.sendRow(pending.Row, pending.Last)
			result.count(&result.sent, corrections.route.deadLetters == letters)
		}
		if err != nil {
			return err
		}
		if err := st.relieve(st.current); err != nil {
			return err
		}
	}
	return nil
}

func (o *outcome) count(counter *int64, sent bool) {
	if sent {
		*counter++
	} else {
		o.refused = true
	}
}
