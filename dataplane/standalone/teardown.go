package standalone

import (
	"context"
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// endEpoch has the next provisioning begin with a new slot and a new snapshot.
func (r *runner) endEpoch(ctx context.Context) error {
	r.state.Epoch++
	r.state.Stage = clearing
	r.state.LastNotification = 0
	return r.save(ctx)
}

// clearLastEpoch drops what an ended epoch has left on the database.
func (r *runner) clearLastEpoch(ctx context.Context) error {
	if r.state.Stage != clearing {
		return nil
	}
	// An error here would only cost the warning. If the database is away, the drop says so.
	if elsewhere, _ := r.isSlotElsewhere(ctx); elsewhere {
		r.log.WarnContext(ctx, "the old slot is at another address: if that database still exists, drop it there",
			"slot", r.state.objectName(source.SlotObject), "address", r.state.Database)
	}
	if err := r.sourceSteps(ctx, nil).DropAll(ctx); err != nil {
		return err
	}
	r.state.Stage = provisioning
	return r.save(ctx)
}

// isSlotElsewhere reports whether the spec has come to name another database, which does not have our slot.
func (r *runner) isSlotElsewhere(ctx context.Context) (bool, error) {
	if _, needsSlot := source.ObjectOf(r.objects(), source.SlotObject); !needsSlot {
		return false, nil
	}
	slot := source.Object{Kind: source.SlotObject, Name: r.state.objectName(source.SlotObject)}
	exists, err := r.admin.Exists(ctx, slot)
	if err != nil {
		return false, err
	}
	return !exists && !r.options.Spec.Source.SameDatabase(connectors.Source{URL: r.state.Database}), nil
}

// remove drops all that runs have made on the database, and the state. It deletes their topics if asked to.
func (r *runner) remove(ctx context.Context, deleteTopics bool) error {
	if r.state.ID == "" {
		return nil
	}
	elsewhere, err := r.isSlotElsewhere(ctx)
	if err != nil {
		return err
	}
	if elsewhere {
		return fmt.Errorf("the slot was made at %s: put that in source.url, or it would be left behind",
			r.state.Database)
	}
	if err := r.sourceSteps(ctx, nil).DropAll(ctx); err != nil {
		return err
	}
	var topics []string
	if deleteTopics {
		topics = r.state.MadeTopics
	}
	if err := r.target.erase(ctx, topics); err != nil {
		return err
	}
	r.state = runState{}
	return nil
}
