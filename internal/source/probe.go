package source

import (
	"context"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
)

// Probe is what a look for certain rows in a leaf has found.
type Probe int

// The findings.
const (
	Unreadable Probe = iota // for want of a right, or of time
	Locked
	Empty
	OnlyOthers
	Found
)

// briefly runs reads that give up rather than wait for the application's DDL, or scan for long.
func (d *Database) briefly(ctx context.Context, read func(pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, d.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SET LOCAL lock_timeout = '200ms'; SET LOCAL statement_timeout = '2s'; `+idleLimit); err != nil {
			return err
		}
		return read(tx)
	})
}

// ProbeLeaf looks in a leaf of root for a row that a transaction older than before has written, or the transaction by. Either may be 0.
func (d *Database) ProbeLeaf(ctx context.Context, root, leaf, before, by uint32) (probe Probe, err error) {
	err = d.briefly(ctx, func(tx pgx.Tx) error {
		var rows string
		if err := tx.QueryRow(ctx, `SELECT CASE WHEN $1::oid = $2::oid OR has_table_privilege($2, 'SELECT') THEN format('ONLY %s WHERE true', $2::regclass)
			ELSE format('%s WHERE tableoid = %s AND %s', $1::regclass, $2, coalesce(pg_get_partition_constraintdef($2), 'true')) END`, root, leaf).Scan(&rows); err != nil {
			return err
		}
		// A frozen row keeps an id that may by now seem to lie in the future.
		return tx.QueryRow(ctx, fmt.Sprintf(`SELECT CASE WHEN NOT EXISTS (SELECT FROM %s) THEN %d
			WHEN EXISTS (SELECT FROM %[1]s AND (age(xmin) > age('%[3]d'::xid) OR age(xmin) < 0 OR xmin = '%d'::xid)) THEN %d ELSE %d END`,
			rows, Empty, before, by, Found, OnlyOthers), pgx.QueryExecModeExec).Scan(&probe)
	})
	switch code := Code(err); {
	case IsLockConflict(err):
		return Locked, nil
	case code == pgerrcode.QueryCanceled || pgerrcode.IsSyntaxErrororAccessRuleViolation(code):
		return Unreadable, nil
	}
	return probe, Explain(err)
}

// BlankLeaves returns those of the leaves whose files are still the same and have no page. It returns none if any is locked.
func (d *Database) BlankLeaves(ctx context.Context, leaves []Leaf) (blank []uint32, err error) {
	oids, files := make([]uint32, len(leaves)), make([]uint32, len(leaves))
	for i, leaf := range leaves {
		oids[i], files[i] = leaf.OID, leaf.File
	}
	err = d.briefly(ctx, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `SELECT array_agg(oid) FROM unnest($1::oid[], $2::oid[]) l(oid, file)
			WHERE CASE WHEN pg_relation_size(oid) = 0 THEN pg_relation_filenode(oid) = file END`, oids, files).Scan(&blank)
	})
	if Code(err) != "" {
		return nil, nil
	}
	return blank, Explain(err)
}
