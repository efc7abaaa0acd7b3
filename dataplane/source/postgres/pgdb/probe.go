package pgdb

import (
	"context"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
)

// Probe is the result of ProbeLeaf.
type Probe int

// The results.
const (
	Unreadable Probe = iota // The role lacks a right, or the scan took too long.
	Locked
	Empty
	OnlyNewRows
	HasOldRow
)

// leafRowsQuery gives the text after FROM that selects the rows of the leaf $2. It goes through the root $1 if the
// role may not read the leaf itself.
const leafRowsQuery = `
	SELECT CASE WHEN $1::oid = $2::oid OR has_table_privilege($2, 'SELECT')
		THEN format('ONLY %s WHERE true', $2::regclass)
		ELSE format('%s WHERE tableoid = %s AND %s',
			$1::regclass, $2, coalesce(pg_get_partition_constraintdef($2), 'true')) END`

// ProbeLeaf looks in a leaf of root for a row that was written by a transaction older than before.
func (d *DB) ProbeLeaf(ctx context.Context, root, leaf, before uint32) (Probe, error) {
	var probe Probe
	err := d.inBriefTransaction(ctx, "probe table", func(tx pgx.Tx) error {
		var rows string
		if err := tx.QueryRow(ctx, leafRowsQuery, root, leaf).Scan(&rows); err != nil {
			return fmt.Errorf("read table name: %w", err)
		}
		// A frozen row keeps a transaction id that may by now seem to lie in the future, with a negative age.
		query := fmt.Sprintf(`SELECT CASE WHEN NOT EXISTS (SELECT FROM %s) THEN %d
			WHEN EXISTS (SELECT FROM %[1]s AND (age(xmin) > age('%[3]d'::xid) OR age(xmin) < 0)) THEN %d ELSE %d END`,
			rows, Empty, before, HasOldRow, OnlyNewRows)
		return tx.QueryRow(ctx, query, pgx.QueryExecModeExec).Scan(&probe)
	})
	code := Code(err)
	switch {
	case IsLockConflict(err):
		return Locked, nil
	case code == pgerrcode.QueryCanceled || pgerrcode.IsSyntaxErrororAccessRuleViolation(code):
		return Unreadable, nil
	default:
		return probe, err
	}
}
