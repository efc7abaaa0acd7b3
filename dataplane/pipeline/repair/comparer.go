package repair

import (
	"context"
	"errors"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/plan"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/schedule"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/verify"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
	"github.com/headgate-cdc/headgate/tenants"
)

// errNoKey says that a table can no longer be read by its key.
var errNoKey = errors.New("the table has lost its key")

func cannotCompare(format string, args ...any) error {
	return connectors.Block(format, args...).Because(plan.ErrCannotCompare)
}

// comparer compares one table with its topic, in the background, and sends the corrections that it is allowed to.
//
// One pass reads the table in chunks, waits until Kafka has all that those saw, and reads the topic. A key that the
// stream has changed since the first chunk is right by that change. For any other key, the row that was read is still
// the table's, and the record that was read is still the topic's last, so a correction can be made of the two.
//
// The rows are kept on disk for that, within a bound. Those that did not fit are left to a further pass, which keeps
// only them. Nothing of a pass is in the checkpoint: after an interruption, the next one finds what is still wrong.
type comparer struct {
	env       *Environment
	scheduler *schedule.Scheduler
	// hurryPoll has the catalog polled soon.
	hurryPoll   schedule.Task
	topic       string
	corrections plan.Corrections
	// listRoom is how many bytes of keys the outcome may still list.
	listRoom *int

	outcome plan.Outcome
	// judged says that a pass has filled in what the outcome has found.
	judged bool
}

func (c *comparer) run(ctx context.Context) plan.Outcome {
	const maxFruitlessPasses = 5
	var retention verify.Retention
	if c.corrections.Updates {
		retention = firstRetention
	}
	for fruitless := 0; fruitless < maxFruitlessPasses; fruitless++ {
		sentBefore := c.outcome.Sent + c.outcome.Deleted
		p := pass{comparer: c, retention: retention}
		err := p.run(ctx)
		switch {
		case errors.Is(err, source.ErrContended) || errors.Is(err, source.ErrAltered):
			retry.Sleep(ctx, time.Second)
			continue
		case err != nil || !p.left.any:
			c.outcome.Err = c.explain(ctx, err)
			return c.outcome
		case c.outcome.Sent+c.outcome.Deleted > sentBefore:
			fruitless = 0
		}
		retention = p.left.retention()
	}
	c.outcome.Err = connectors.Retry(
		"The table was altered, truncated or locked again and again while it was being compared.")
	return c.outcome
}

// explain puts the error of a pass in a tenant's terms. The stream has no need to stop for it.
func (c *comparer) explain(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, source.ErrDropped) || errors.Is(err, errNoKey):
		return connectors.Retry("The table or its key is gone.")
	case errors.Is(err, verify.ErrTooLarge):
		return cannotCompare("Its keys would take more than %s of the worker's disk.", tenants.Size(verify.MaxSpoolBytes))
	case err != nil && ctx.Err() == nil && !errors.Is(err, plan.ErrCannotCompare):
		c.env.Log.WarnContext(ctx, "comparison failed", "error", err)
	}
	return err
}

// sends reports whether the comparer may correct a kind of fault.
func (c *comparer) sends(fault verify.Fault) bool {
	switch fault {
	case verify.Missing:
		return c.corrections.Inserts
	case verify.Extra:
		return c.corrections.Deletes
	case verify.Different:
		return c.corrections.Updates
	default:
		return c.corrections.ExpiredRows
	}
}

// firstRetention lets one pass correct a table of moderate size, and spares a large one that is equal the disk.
var firstRetention = verify.Retention{Bytes: 256 << 20}

// laterRetentionBytes bounds the disk of each further pass.
const laterRetentionBytes = 8 << 30

// leftKeys collects the keys that one pass has had to leave, as far as the next can retain their rows.
type leftKeys struct {
	any   bool
	keys  verify.KeySet
	bytes int64
}

func (l *leftKeys) add(d verify.Difference) {
	l.any = true
	// The other half is for what is written meanwhile, and for the set's false members.
	if l.bytes < laterRetentionBytes/2 {
		l.keys.Add([]byte(d.Key))
		l.bytes += d.RetainedBytes
	}
}

func (l *leftKeys) retention() verify.Retention {
	return verify.Retention{Keys: &l.keys, Bytes: laterRetentionBytes}
}
