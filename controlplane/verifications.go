package controlplane

import (
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// The limits on one connector's verifications.
const (
	maxKeptVerifications       = 20
	maxUnfinishedVerifications = 5
)

// Verifications starts comparisons of a connector's topics with their tables, and reads their results.
type Verifications struct {
	store *store.Store
	queue commandQueue
}

// Start queues a verification.
func (s *Verifications) Start(
	ctx context.Context, caller Caller, path Path, request connectors.VerificationRequest,
) (connectors.Verification, error) {
	t, c, err := findConnector(ctx, s.store, caller, Change, path)
	if err != nil {
		return connectors.Verification{}, err
	}
	command := connectors.Command{
		ID:     secret.NewID(),
		Type:   connectors.Verify,
		Tables: request.Tables,
		Repair: request.Repair,
	}
	entry := caller.entry(t.About(c.Name), tenants.VerificationRequested,
		"Asked for the verification %s%s%s.", command.ID, ofTables(command), onlyIf(command.Repair, ", with repair"))
	var row store.Verification
	insert := func(q *store.Queries) (err error) {
		if err := makeRoomForVerification(ctx, q, c.ID); err != nil {
			return err
		}
		row, err = q.InsertVerification(ctx, c.ID, command.ID, command.Repair)
		if err != nil {
			return fmt.Errorf("insert verification: %w", err)
		}
		return nil
	}
	queued := queuedCommand{command: command, tablesField: "tables", entry: entry, inTransaction: insert}
	if _, err := s.queue.add(ctx, t, c, queued); err != nil {
		return connectors.Verification{}, err
	}
	return describeVerification(row), nil
}

// makeRoomForVerification refuses if too many have yet to finish, and deletes the oldest if too many are kept.
func makeRoomForVerification(ctx context.Context, q *store.Queries, id connectors.ID) error {
	rows, err := readVerifications(ctx, q, id)
	if err != nil {
		return err
	}
	// They finish in order, so if this one is unfinished, so are all the newer ones.
	if len(rows) >= maxUnfinishedVerifications && rows[maxUnfinishedVerifications-1].FinishedAt == nil {
		return refuse(Conflict,
			"%d verifications of the connector have yet to end. Wait for one of them.", maxUnfinishedVerifications)
	}
	if len(rows) >= maxKeptVerifications {
		if err := q.DeleteVerification(ctx, id, rows[len(rows)-1].ID); err != nil {
			return fmt.Errorf("delete verification: %w", err)
		}
	}
	return nil
}

// List returns a connector's latest verifications, newest first and without their tables.
func (s *Verifications) List(ctx context.Context, caller Caller, path Path) ([]connectors.Verification, error) {
	_, c, err := findConnector(ctx, s.store, caller, Read, path)
	if err != nil {
		return nil, err
	}
	rows, err := readVerifications(ctx, s.store.Queries, c.ID)
	if err != nil {
		return nil, err
	}
	return convertAll(rows, func(row store.Verification) connectors.Verification {
		verification := describeVerification(row)
		verification.Tables = nil
		return verification
	}), nil
}

// Get reads one verification. The keys of the rows that differ are row data, so a read-only caller does not get them.
func (s *Verifications) Get(ctx context.Context, caller Caller, path Path, id string) (connectors.Verification, error) {
	t, c, err := findConnector(ctx, s.store, caller, Read, path)
	if err != nil {
		return connectors.Verification{}, err
	}
	rows, err := readVerifications(ctx, s.store.Queries, c.ID)
	if err != nil {
		return connectors.Verification{}, err
	}
	i := slices.IndexFunc(rows, func(row store.Verification) bool { return row.ID == id })
	if i < 0 {
		return connectors.Verification{}, refuse(NotFound,
			"The connector has no verification %.60q. Only its last %d are kept.", id, maxKeptVerifications)
	}
	verification := describeVerification(rows[i])
	if caller.readOnly {
		removeRowKeys(verification.Tables)
	} else if verification.Differences() > 0 {
		err = auditRowData(ctx, s.store, caller, t.About(c.Name), "Read a verification, which names the keys of rows.")
	}
	return verification, err
}

func removeRowKeys(tables []connectors.TableVerification) {
	for i := range tables {
		tables[i].MissingKeys = nil
		tables[i].ExtraKeys = nil
		tables[i].DifferentKeys = nil
	}
}

// readVerifications returns a connector's verifications, newest first.
func readVerifications(ctx context.Context, q *store.Queries, id connectors.ID) ([]store.Verification, error) {
	rows, err := q.Verifications(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("read verifications: %w", err)
	}
	return rows, nil
}

func describeVerification(row store.Verification) connectors.Verification {
	verification := connectors.Verification{ID: row.ID, Repair: row.Repair, State: connectors.Pending}
	if row.Result != nil {
		verification = *row.Result
	} else if row.FinishedAt != nil {
		verification.State = connectors.Inconclusive
		verification.Note = "The connector stopped for good, or began again with a new copy, before this had ended."
	}
	verification.CreatedAt = row.CreatedAt.UTC()
	if row.FinishedAt != nil {
		verification.FinishedAt = row.FinishedAt.UTC()
	}
	return verification
}
