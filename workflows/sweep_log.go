package workflows

import (
	"context"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// sweepLog warns a connector without a slot before the log that it needs expires. It takes a row as it was read at
// readAt. Whether the log has really expired is for the connector's pipeline to find, which knows its position.
func (s sweep) sweepLog(ctx context.Context, c connector, readAt time.Time) error {
	next := store.SaveWatchParams{ID: c.row.ID, Generation: c.row.Generation, Slot: c.row.Slot}
	running := isDelivering(c.row, readAt)
	if !running {
		// The log also expires while the database cannot be asked, so the last reading then stands.
		if reading, reached := s.readSlot(ctx, c); reached {
			next.Slot = reading
			next.Measured = true
		}
	}
	warned, warning := next.Slot.RetentionAt(c.row.Lag(running, readAt)).Judge(c.row.Watch.Warned)
	if !next.Measured && warned == c.row.Watch.Warned {
		return nil
	}
	next.Watch = connectors.SlotWatch{Warned: warned}
	var alerts []store.Entry
	if warning != "" {
		alerts = append(alerts, c.subject().Tell(tenants.LogExpiring, "%s", warning))
	}
	return s.query(func() error { return s.save(ctx, c, next, alerts) })
}
