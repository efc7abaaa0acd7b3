package repair

import (
	"context"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/plan"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/schedule"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// A verification lists at most this many keys of each fault and table, and this many bytes of them in all.
const (
	maxListedKeys  = 100
	maxListedBytes = 64 << 10
)

// verification is a person's request to compare some tables. It runs in the background.
type verification struct {
	command connectors.Command
	tables  []*checkpoint.Table
	// comparer is the pattern for each table's. They all share its room for listed keys.
	comparer comparer
}

func (v verification) run(ctx context.Context) (*connectors.Verification, error) {
	*v.comparer.listRoom = maxListedBytes
	result := &connectors.Verification{ID: v.command.ID, Repair: v.command.Repair, State: connectors.Equal}
	for _, t := range v.tables {
		found := v.report(t, v.compare(ctx, t))
		result.Add(found)
		err := v.comparer.scheduler.Call(schedule.Task{Run: func(e *emit.Emitter) error {
			e.Planner.NoteVerified(t, found)
			return nil
		}})
		if err != nil {
			return nil, err
		}
	}
	return result, nil
}

func (v verification) compare(ctx context.Context, t *checkpoint.Table) plan.Outcome {
	policy, repair := v.comparer.env.Policy, v.command.Repair
	if err := requireComparable(policy, t); err != nil {
		return plan.Outcome{Err: err}
	}
	c := v.comparer
	c.topic = t.Topic
	c.corrections = plan.Corrections{Updates: repair, Inserts: repair, Deletes: repair && !policy.KeepsVanishedRows(t)}
	return c.run(ctx)
}

func requireComparable(policy *plan.Policy, t *checkpoint.Table) error {
	switch {
	case !policy.CanReadTopics:
		return cannotCompare("Its records do not go to Kafka, and cannot be read back.")
	case !policy.IsComparable(t):
		return cannotCompare("Its transforms or its encoding make records that do not stand for its rows.")
	case t.Divergence == source.Dropped:
		return cannotCompare("The table %s was dropped.", t.Name)
	case t.Divergence == source.Unsendable:
		return cannotCompare("%s", t.DivergenceReason)
	case t.RequiresSnapshot():
		return cannotCompare("Its snapshot has not ended.")
	default:
		return nil
	}
}

// report puts an outcome as the tenant is shown it.
func (v verification) report(t *checkpoint.Table, outcome plan.Outcome) connectors.TableVerification {
	policy, repair := v.comparer.env.Policy, v.command.Repair
	shown := outcome.Found
	shown.Table = t.Name.String()
	shown.Topic = policy.Routing(t).Topic
	if policy.KeepsVanishedRows(t) {
		shown.Kept = shown.Extra
		shown.Extra = 0
		shown.ExtraKeys = nil
	}

	differs := shown.Differences() > 0
	switch {
	case outcome.Err != nil:
		_, shown.Note = connectors.Explain(outcome.Err)
	case repair && differs && !t.HasKey():
		shown.Note = "Without a primary key, single rows cannot be sent again. Ask for a snapshot."
	case outcome.Refused:
		shown.Note = "Some of its rows cannot be sent, and are named in the topic of dead letters. The rest was repaired."
	case shown.Unjudged > 0:
		shown.Note = "The topic's oldest records have expired, so the rows that it lacks cannot be judged. " +
			"A snapshot would send them again."
	case shown.Missing > 0 && policy.Spec().Snapshot.Mode == connectors.SnapshotNever:
		shown.Note = "Since snapshot.mode is never, rows older than the connector are missing."
	}

	isRepaired := repair && t.HasKey() && outcome.Err == nil && !outcome.Refused
	switch {
	case differs && isRepaired:
		shown.State = connectors.Repaired
	case differs:
		shown.State = connectors.Different
	case outcome.Err != nil || shown.Unjudged > 0:
		shown.State = connectors.Inconclusive
	default:
		shown.State = connectors.Equal
	}
	return shown
}
