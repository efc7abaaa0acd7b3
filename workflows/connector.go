package workflows

import (
	"errors"

	"go.temporal.io/sdk/workflow"
)

// Connector is the workflow of one connector. Nothing else makes or drops its slot, but for one that a former primary has kept.
func Connector(ctx workflow.Context, in Input) error {
	var a *Activities
	return reconcile(ctx, in, a.ReadConnector, func(p *pass) error {
		switch p.Goal {
		case goalClear:
			if err := p.run(a.DropSlot, a.DropPublication, a.StopStream, a.FinishClearing); err != nil {
				return err
			}
			fallthrough
		case goalProvision:
			// Kafka comes first, so that no slot holds WAL while it is down. The publication comes before
			// the slot, because the slot looks it up as of each change.
			return p.run(a.AwaitTenant, a.MakeTopics, a.MakePublication, a.MakeSlot, a.WriteFirstCheckpoint, a.FinishProvisioning)
		case goalStop:
			return p.run(a.DropCondemnedSlot, a.StopStream, a.RecopyIfAsked, a.FinishStop)
		case goalUpdate:
			return p.run(a.HoldStream, a.Reselect, a.AddWantedTopics, a.MakeTopics, a.UpdatePublication, a.FinishUpdate)
		case goalResume:
			return p.run(a.FinishResume)
		default:
			// Neither side waits for the other. The slot goes first: it is what can fill a disk.
			if err := errors.Join(p.run(a.DropSlot, a.DropPublication), p.run(a.StopStream, a.DeleteTopics)); err != nil {
				return err
			}
			return p.run(a.ForgetConnector)
		}
	})
}
