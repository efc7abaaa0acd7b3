package pgdb

import (
	"context"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
)

// Probe is what a look for an old row in a leaf has found.
type Probe int

// The findings.
const (
	Unreadable Probe = iota // for want of a right, or of time
	Locked
	Empty
	OnlyNewRows
	HasOldRow
)

// briefly runs reads that give up rather than wait for the application's DDL, or scan for long.
func (d *DB) briefly(ctx context.Context, read func(pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, d.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SET LOCAL lock_timeout = '200ms'; SET LOCAL statement_timeout = '2s'; `+idleLimit); err != nil {
			return err
		}
		return read(tx)
	})
}

// ProbeLeaf looks in a leaf of root for a row that a transaction older than before has written.
func (d *DB) ProbeLeaf(ctx context.Context, root, leaf, before uint32) (probe Probe, err error) {
	err = d.briefly(ctx, func(tx pgx.Tx) error {
		var rows string
		if err := tx.QueryRow(ctx, `SELECT CASE WHEN $1::oid = $2::oid OR has_table_privilege($2, 'SELECT') THEN format('ONLY %s WHERE true', $2::regclass)
			ELSE format('%s WHERE tableoid = %s AND %s', $1::regclass, $2, coalesce(pg_get_partition_constraintdef($2), 'true')) END`, root, leaf).Scan(&rows); err != nil {
			return err
		}
		// A frozen row keeps an id that may by now seem to lie in the future.
		return tx.QueryRow(ctx, fmt.Sprintf(`SELECT CASE WHEN NOT EXISTS (SELECT FROM %s) THEN %d
			WHEN EXISTS (SELECT FROM %[1]s AND (age(xmin) > age('%[3]d'::xid) OR age(xmin) < 0)) THEN %d ELSE %d END`,
			rows, Empty, before, HasOldRow, OnlyNewRows), pgx.QueryExecModeExec).Scan(&probe)
	})
	switch code := Code(err); {
	case IsLockConflict(err):
		return Locked, nil
	case code == pgerrcode.QueryCanceled || pgerrcode.IsSyntaxErrororAccessRuleViolation(code):
		return Unreadable, nil
	}
	return probe, Explain(err)
}
