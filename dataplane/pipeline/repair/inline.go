package repair

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/buffer"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
	"github.com/headgate-cdc/headgate/dataplane/verify"
	"github.com/headgate-cdc/headgate/tenants"
)

// Inline makes the corrections that must stand just before a streamed change, or in its place. It reads topics in the
// stream's goroutine, in the middle of a transaction, so the stream waits for it.
type Inline struct {
	env     *Environment
	emitter *emit.Emitter
	// beforeChange returns the checkpoint that is true of all that precedes the change at hand.
	beforeChange func() checkpoint.Checkpoint
	// isPolled reports whether polls of the catalog have dealt with all that precedes a position.
	isPolled func(event.Position) bool

	tables map[*emit.Route]*wholeRowTable
}

// NewInline returns one for a stream. It must be closed.
func NewInline(
	env *Environment, e *emit.Emitter, beforeChange func() checkpoint.Checkpoint, isPolled func(event.Position) bool,
) *Inline {
	return &Inline{
		env:          env,
		emitter:      e,
		beforeChange: beforeChange,
		isPolled:     isPolled,
		tables:       map[*emit.Route]*wholeRowTable{},
	}
}

// flush waits until all that precedes the change at hand is committed, or until waiting ends.
// It returns a reader of a table's records, which lasts as long as ctx.
func (in *Inline) flush(ctx, waiting context.Context, r *emit.Route) (topicReader, error) {
	// The serial tells this checkpoint from every earlier one at the same position.
	in.emitter.NextSerial()
	cp := in.beforeChange()
	in.emitter.Buffer().Mark(cp, buffer.Promptly)
	return newTopicReader(ctx, in.env, &cp, r.Table), in.env.AwaitCommit(waiting, cp)
}

// DeleteEveryKey stands for the truncate of a table whose route is prepared. It reports false, and sends nothing,
// if the keys are not all known and a truncate can be sent. After an interruption it finds the keys that are left.
func (in *Inline) DeleteEveryKey(ctx context.Context, r *emit.Route) (done bool, err error) {
	planner, canTruncate := in.emitter.Planner, in.env.Policy.CanTruncate(r.Table)
	for retention := firstRetention; ; {
		var left leftKeys
		expired, err := in.deleteRetained(ctx, r, retention, &left)
		switch {
		case errors.Is(err, verify.ErrTooLarge), err == nil && expired && canTruncate:
			planner.NotifyMerged(r.Table, tenants.ConnectorGap, "%s was truncated, and not all of its keys are known, "+
				"since its topic's oldest records have expired or are too many. A truncate is sent in every partition; "+
				"a sink that empties its whole target at each needs a snapshot once it has caught up.", r.Table.Name)
			return false, nil
		case err != nil:
			return false, err
		case left.any:
			retention = left.retention()
		case expired:
			planner.NotifyMerged(r.Table, tenants.ConnectorGap, "%s was truncated. Rows whose records have expired "+
				"cannot be deleted, since their keys are unknown and its topic takes no truncate.", r.Table.Name)
			return true, nil
		default:
			return true, nil
		}
	}
}

// deleteRetained compares a topic with an empty table, and deletes the keys whose rows the retention has kept.
func (in *Inline) deleteRetained(
	ctx context.Context, r *emit.Route, retention verify.Retention, left *leftKeys,
) (expired bool, err error) {
	topic, err := in.flush(ctx, ctx, r)
	if err != nil {
		return false, err
	}
	comparison := &verify.Comparison{Columns: topic.columns(), Keyed: true, Retention: retention}
	defer comparison.Close()
	expired, err = topic.read(ctx, comparison.AddRecord)
	if err != nil || expired && in.env.Policy.CanTruncate(r.Table) {
		return expired, err
	}

	c := corrector{emitter: in.emitter, route: r, columns: comparison.Columns}
	_, err = comparison.Differences(false, func(d verify.Difference) error {
		correction, retained, err := comparison.Correction(d)
		if err != nil || !retained {
			left.add(d)
			return err
		}
		if _, err := c.sendDelete(correction.Key, topic.keyJSON(correction.Key), correction.Last); err != nil {
			return err
		}
		return in.emitter.WaitForRoom(in.beforeChange)
	})
	return expired, err
}
