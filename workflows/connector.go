package workflows

import (
	"errors"

	"go.temporal.io/sdk/workflow"
)

// Connector is the workflow of one connector. Nothing else makes or drops its slot, except that the pipeline drops
// the one that a former primary has kept. Package provision gives the reasons for the order of the steps.
func Connector(ctx workflow.Context, in Input) error {
	// These only name the activities, and are never called through.
	var (
		state    *stateActivities
		setup    *provisionActivities
		update   *updateActivities
		teardown *teardownActivities
	)
	return reconcile(ctx, in, state.ReadConnector, func(p *pass) error {
		switch p.job.Goal {
		case goalClear:
			err := p.run(teardown.DropSlot, teardown.DropPublication, state.StopStream, state.FinishClearing)
			if err != nil {
				return err
			}
			fallthrough
		case goalProvision:
			return p.run(setup.AwaitTenant, setup.MakeTopics, setup.MakePublication, setup.MakeSlot,
				setup.WriteFirstCheckpoint, setup.FinishProvisioning)
		case goalStop:
			return p.run(teardown.DropCondemnedSlot, state.StopStream, update.RecopyIfAsked, state.FinishStop)
		case goalUpdate:
			return p.run(state.HoldStream, update.Reselect, update.AddWantedTopics, setup.MakeTopics,
				update.UpdatePublication, update.FinishUpdate)
		case goalResume:
			return p.run(state.FinishResume)
		default:
			// The database and Kafka are each cleared even if the other is away.
			// The slot goes first, because it can fill a disk.
			sourceErr := p.run(teardown.DropSlot, teardown.DropPublication)
			kafkaErr := p.run(state.StopStream, teardown.DeleteTopics)
			if err := errors.Join(sourceErr, kafkaErr); err != nil {
				return err
			}
			return p.run(teardown.ForgetConnector)
		}
	})
}
