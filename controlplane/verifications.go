package controlplane

import (
	"cmp"
	"context"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	keptVerifications    = 20
	runningVerifications = 5
)

// Verify has a connector's topics compared with their tables.
func (s *Service) Verify(ctx context.Context, caller Caller, path Path, request connectors.VerificationRequest) (connectors.Verification, error) {
	t, c, err := s.connector(ctx, caller, Change, path)
	if err != nil {
		return connectors.Verification{}, err
	}
	var row store.Verification
	order := connectors.Command{ID: secret.NewID(), Type: connectors.Verify, Tables: request.Tables, Repair: request.Repair}
	_, err = s.order(ctx, t, c, order, "tables", func(q *store.Queries) error {
		if err := makeRoomForVerification(ctx, q, c.ID); err != nil {
			return err
		}
		if row, err = q.InsertVerification(ctx, c.ID, order.ID, order.Repair); err != nil {
			return err
		}
		return q.Record(ctx, caller.did(t.About(c.Name), tenants.VerificationRequested, "Asked for the verification %s%s%s.", order.ID, ofTables(order), onlyIf(order.Repair, ", with repair")))
	})
	return showVerification(row), err
}

func makeRoomForVerification(ctx context.Context, q *store.Queries, id connectors.ID) error {
	rows, err := q.Verifications(ctx, id)
	switch {
	case err != nil:
		return err
	case len(rows) >= runningVerifications && rows[runningVerifications-1].FinishedAt == nil: // they end in order
		return refuse(Conflict, "%d verifications of the connector have yet to end. Wait for one of them.", runningVerifications)
	case len(rows) >= keptVerifications:
		return q.DeleteVerification(ctx, id, rows[len(rows)-1].ID)
	}
	return nil
}

// Verifications lists a connector's latest verifications, newest first and without their tables.
func (s *Service) Verifications(ctx context.Context, caller Caller, path Path) ([]connectors.Verification, error) {
	_, c, err := s.connector(ctx, caller, Read, path)
	if err != nil {
		return nil, err
	}
	rows, err := s.Store.Verifications(ctx, c.ID)
	return each(rows, func(row store.Verification) connectors.Verification {
		shown := showVerification(row)
		shown.Tables = nil
		return shown
	}), err
}

// Verification reads one, with the keys that it has found wrong unless the caller's key is read-only.
func (s *Service) Verification(ctx context.Context, caller Caller, path Path, id string) (connectors.Verification, error) {
	t, c, err := s.connector(ctx, caller, Read, path)
	if err != nil {
		return connectors.Verification{}, err
	}
	rows, err := s.Store.Verifications(ctx, c.ID)
	i := slices.IndexFunc(rows, func(row store.Verification) bool { return row.ID == id })
	if i < 0 {
		return connectors.Verification{}, cmp.Or(err, refuse(NotFound, "The connector has no verification %.60q. Only its last %d are kept.", id, keptVerifications))
	}
	shown := showVerification(rows[i])
	if caller.readOnly {
		for i := range shown.Tables {
			shown.Tables[i].MissingKeys, shown.Tables[i].ExtraKeys, shown.Tables[i].DifferentKeys = nil, nil, nil
		}
	} else if shown.Differences() > 0 {
		err = s.auditRowData(ctx, caller, t.About(c.Name), "Read a verification, which names the keys of rows.")
	}
	return shown, err
}

func showVerification(row store.Verification) connectors.Verification {
	shown := connectors.Verification{ID: row.ID, Repair: row.Repair, State: connectors.Pending}
	if row.Result != nil {
		shown = *row.Result
	} else if row.FinishedAt != nil {
		shown.State, shown.Note = connectors.Inconclusive, "The connector stopped for good, or began anew, before it had ended."
	}
	if shown.CreatedAt = row.CreatedAt.UTC(); row.FinishedAt != nil {
		shown.FinishedAt = row.FinishedAt.UTC()
	}
	return shown
}
