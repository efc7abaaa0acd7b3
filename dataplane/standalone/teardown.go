package standalone

import (
	"cmp"
	"context"
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
)

// endEpoch has the next provisioning begin anew.
func (r *runner) endEpoch(ctx context.Context) error {
	r.ledger.Epoch, r.ledger.Stage, r.ledger.Told = r.ledger.Epoch+1, clearing, 0
	return r.save(ctx)
}

// clear drops what an ended epoch has left.
func (r *runner) clear(ctx context.Context) error {
	if r.ledger.Stage != clearing {
		return nil
	}
	if strayed, _ := r.strayed(ctx); strayed {
		r.Log.WarnContext(ctx, "the old slot is at another address: if that database still exists, drop it there", "slot", r.ledger.ownSlot(), "address", r.ledger.Database)
	}
	if err := r.dropFromSource(ctx); err != nil {
		return err
	}
	r.ledger.Stage = provisioning
	return r.save(ctx)
}

// strayed reports whether the spec has come to name another database, which does not have our slot.
func (r *runner) strayed(ctx context.Context) (bool, error) {
	slot, err := r.db.Slot(ctx, r.ledger.ownSlot())
	return err == nil && !slot.Exists && !r.Spec.Source.SameDatabase(connectors.Source{URL: r.ledger.Database}), err
}

func (r *runner) dropFromSource(ctx context.Context) error {
	if err := r.db.DropSlot(ctx, r.ledger.ownSlot()); err != nil {
		return err
	}
	r.ledger.Slot = ""
	return r.db.DropPublication(ctx, r.ledger.ID.ObjectName())
}

func (r *runner) remove(ctx context.Context, topics bool) error {
	if r.ledger.ID == "" {
		return nil
	}
	if strayed, err := r.strayed(ctx); strayed || err != nil {
		return cmp.Or(err, fmt.Errorf("the slot was made at %s: put that in source.url, or it would be left behind", r.ledger.Database))
	}
	if err := r.dropFromSource(ctx); err != nil {
		return err
	}
	if !topics {
		r.ledger.Made = nil
	}
	if err := r.target.erase(ctx, r.ledger.Made); err != nil {
		return err
	}
	r.ledger = ledger{}
	return nil
}
