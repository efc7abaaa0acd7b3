package pipeline

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/quota"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/dataplane/verify"
	"github.com/headgate-cdc/headgate/tenants"
)

// policy says what a comparison sends. The zero policy sends nothing.
type policy struct {
	// updates are for rows that differ, inserts for those that are missing, and deletes for extra keys.
	// expiredRows are missing from a topic whose oldest records have expired.
	updates, inserts, expiredRows, deletes bool
	// withinStorage sends nothing if it would not fit the tenant's storage.
	withinStorage bool
	// needsAllKeys sends nothing to a topic whose oldest records have expired, since a truncate must follow.
	needsAllKeys bool
	// paced leaves the source alone between two chunks, for as long as the last one took.
	paced bool
}

func (p policy) sends(fault verify.Fault) bool {
	return [...]bool{verify.Missing: p.inserts, verify.Extra: p.deletes, verify.Different: p.updates, verify.Unjudged: p.expiredRows}[fault]
}

// outcome is what a comparison has found and done.
type outcome struct {
	// TableVerification is from before any correction.
	connectors.TableVerification
	// err is why it has not ended. A connectors.Halt says so in a tenant's terms.
	err     error
	expired bool
	// extraKeys stands for the set of extra keys that are left in the topic, and is 0 for none.
	extraKeys     uint64
	sent, deleted int64
	// refused says that some row could not be sent. tooLarge is the size of the corrections if withinStorage has kept them back.
	refused  bool
	tooLarge tenants.Size
}

// errCannotCompare is the cause of a halt that no further try would get past.
var errCannotCompare = errors.New("the table cannot be compared with its topic")

func cannotCompare(format string, args ...any) error {
	return connectors.Block(format, args...).Because(errCannotCompare)
}

var errTableAltered = connectors.Retry("The table was altered, truncated or locked again and again while it was being compared.").Because(replication.ErrContended)

// comparer compares one table with its topic, in a goroutine of its own, and sends the corrections that its policy allows.
//
// One pass reads the table in chunks, waits until Kafka has all that those saw, and reads the topic. A key that the stream
// has changed since the first chunk is right by that change. For any other, the row that was read is still the table's,
// and the record that was read is still the topic's last, so a correction can be made of the two.
//
// The rows are kept on disk for that, within a bound. Those that did not fit are left to a further pass, which keeps only them.
// Nothing of a pass is in the checkpoint: after an interruption, the next one finds what is still wrong.
type comparer struct {
	// steward is used only through its call, session and ctx. All else of it belongs to the stream's goroutine.
	steward *steward
	topic   string
	policy  policy
	// listRoom is how many bytes of keys the outcome may still list.
	listRoom *int

	outcome outcome
	judged  bool
}

func newComparer(st *steward, topic string, p policy) *comparer {
	return &comparer{steward: st, topic: topic, policy: p, listRoom: new(int)}
}

// firstRetention lets one pass correct a table of moderate size, and spares a large one that is equal the disk.
var firstRetention = verify.Retention{Bytes: 256 << 20}

// nextPass collects the keys that one pass has had to leave, as far as the next can retain their rows.
type nextPass struct {
	needed bool
	keys   verify.KeySet
	bytes  int64
}

const retainedBytes = 8 << 30

func (n *nextPass) add(d verify.Difference) {
	n.needed = true
	if n.bytes < retainedBytes/2 { // The rest is for what is written meanwhile, and for the set's false members.
		n.keys.Add([]byte(d.Key))
		n.bytes += d.RetainedBytes
	}
}

func (n *nextPass) retention() verify.Retention {
	return verify.Retention{Keys: &n.keys, Bytes: retainedBytes}
}

func (c *comparer) run() outcome {
	const mostIdlePasses = 5
	var retention verify.Retention
	if c.policy.updates {
		retention = firstRetention
	}
	for idle := 0; idle < mostIdlePasses; idle++ {
		before, left := c.outcome.sent+c.outcome.deleted, &nextPass{}
		c.outcome.err = c.pass(retention, left)
		switch {
		case errors.Is(c.outcome.err, replication.ErrContended):
			sleep(c.steward.ctx, time.Second)
			continue
		case c.outcome.err != nil || !left.needed:
			return c.explained()
		case c.outcome.sent+c.outcome.deleted > before:
			idle = 0
		}
		retention = left.retention()
	}
	c.outcome.err = errTableAltered
	return c.outcome
}

func (c *comparer) explained() outcome {
	switch err := c.outcome.err; {
	case errors.Is(err, replication.ErrDropped) || errors.Is(err, errNoOrder):
		c.outcome.err = connectors.Retry("The table or its key is gone.")
	case errors.Is(err, verify.ErrTooLarge):
		c.outcome.err = cannotCompare("Its keys would take more than %s of the worker's disk.", tenants.Size(verify.MaxSpoolBytes))
	case err != nil && c.steward.ctx.Err() == nil && !errors.Is(err, errCannotCompare): // The stream has no need to stop for it.
		c.steward.session.config.Log.WarnContext(c.steward.ctx, "comparison failed", "error", err)
	}
	return c.outcome
}

// changeWatch tells a pass what the stream has done to its table. Only the stream's goroutine changes it.
type changeWatch struct {
	table *table
	// spoiled says that the table was truncated.
	spoiled bool
	// keys has those that were changed since listing was set.
	listing bool
	keys    verify.KeySet
}

// note takes a change that is being sent.
func (w *changeWatch) note(r *route, c *event.Change) {
	w.spoiled = w.spoiled || c.Op == event.Truncate
	if !w.listing {
		return
	}
	projected := r.projection.Apply(c)
	for _, row := range [...]event.Row{projected.Before, projected.After} {
		if row != nil {
			w.keys.Add(r.encoder.AppendKey(nil, row))
		}
	}
}

// requireUnaltered takes the table as it is now. If the pass is of no more use, a survey will tell why.
func (w *changeWatch) requireUnaltered(now *table) error {
	if w.spoiled || now.Reshaped != w.table.Reshaped || now.Damage >= unkeyed {
		return errTableAltered
	}
	return nil
}

// passed runs a function in the stream's goroutine once that has passed a position, and waits until all up to there is in Kafka.
func (c *comparer) passed(position pglogrepl.LSN, run func()) error {
	st := c.steward
	var cp checkpoint
	if err := st.call(position, func() error {
		run()
		st.out.mark(st.cp, promptly)
		cp = st.cp
		return nil
	}); err != nil {
		return err
	}
	return st.session.awaitCommit(st.ctx, cp)
}

func (c *comparer) pass(retention verify.Retention, left *nextPass) error {
	st, s := c.steward, c.steward.session
	release, err := s.config.Share.AwaitComparison(st.ctx)
	if err != nil {
		return err
	}
	defer release()

	var cp checkpoint
	watch := &changeWatch{}
	if err := st.call(0, func() error {
		cp = st.cp
		watch.table = cp.table(c.topic)
		st.watch = watch
		return nil
	}); err != nil {
		return err
	}
	defer st.post(errand{run: func() error {
		if st.watch == watch {
			st.watch = nil
		}
		return nil
	}})

	t := watch.table
	topic := s.newTopicReader(st.ctx, cp, t)
	comparison := &verify.Comparison{Columns: topic.columns(), Keyed: t.keyed(), Retention: retention}
	defer comparison.Close()
	scan := tableScan{session: s, table: t, salt: cp.setup.Salt, epoch: cp.Epoch, paced: c.policy.paced, into: comparison}
	if err := scan.run(st.ctx); err != nil {
		st.post(errand{run: st.surveySoon})
		return err
	}

	now, err := pgdb.ReadVisibility(st.ctx, s.db.Catalog())
	if err != nil {
		return err
	}
	var altered error
	if err := c.passed(now.Position, func() {
		watch.listing = c.policy.updates && t.keyed()
		altered = watch.requireUnaltered(st.cp.table(c.topic))
	}); err != nil || altered != nil {
		return errors.Join(err, altered)
	}
	expired, err := topic.read(st.ctx, comparison.AddRecord)
	if err != nil {
		return err
	}
	// Deletes that stand for a truncate would look older than they are.
	if err := st.call(0, func() error {
		altered = watch.requireUnaltered(st.cp.table(c.topic))
		return nil
	}); err != nil || altered != nil {
		return errors.Join(err, altered)
	}

	toSend, err := c.judge(comparison, topic, expired)
	if err != nil || toSend == 0 {
		return err
	}
	sender := correctionSender{comparer: c, watch: watch, shape: scan.shape, topic: topic, comparison: comparison, left: left}
	return sender.send(expired)
}

// judge fills in the outcome, and returns the size of the rows that are to be sent, or 0 if there is nothing to send.
func (c *comparer) judge(comparison *verify.Comparison, topic topicReader, expired bool) (toSend tenants.Size, err error) {
	t := topic.table
	if expired && !t.keyed() {
		return 0, cannotCompare("The topic's oldest records have expired, and without a key the rest cannot be matched to rows.")
	}
	found := connectors.TableVerification{}
	var extraKeys uint64
	summary, err := comparison.Differences(expired, func(d verify.Difference) error {
		if d.Fault == verify.Extra {
			extraKeys += xxhash.Sum64String(d.Key) | 1
		}
		if c.policy.sends(d.Fault) {
			toSend += tenants.Size(d.RowBytes) + tenants.Size(len(d.Key))
		}
		if !c.judged && t.keyed() && d.Fault != verify.Unjudged {
			c.list(&found, d, topic)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	c.outcome.expired, c.outcome.extraKeys = expired, extraKeys
	first := !c.judged
	if first {
		found.Counts = summary.Counts
		c.outcome.TableVerification, c.judged = found, true
	}

	switch {
	case summary.Ambiguous:
		return 0, cannotCompare("Some rows share a key, so the topic cannot stand for them.")
	case !t.keyed() || expired && c.policy.needsAllKeys:
		return 0, nil
	case toSend > 0 && first && c.policy.withinStorage:
		s := c.steward.session
		fits, err := quota.NewGate(s.config.Share, s.sink.MeasureTopics).Holds(c.steward.ctx, toSend)
		if err == nil && !fits {
			c.outcome.tooLarge = toSend
			return 0, nil
		}
		return toSend, err
	}
	return toSend, nil
}

func (c *comparer) list(found *connectors.TableVerification, d verify.Difference, topic topicReader) {
	list := [...]*[]json.RawMessage{verify.Missing: &found.MissingKeys, verify.Extra: &found.ExtraKeys, verify.Different: &found.DifferentKeys}[d.Fault]
	if len(*list) >= listedKeys || *c.listRoom == 0 {
		return
	}
	if shown := topic.shownKey([]byte(d.Key)); len(shown) < *c.listRoom && json.Valid([]byte(shown)) {
		*list = append(*list, json.RawMessage(shown))
		*c.listRoom -= len(shown)
	}
}
