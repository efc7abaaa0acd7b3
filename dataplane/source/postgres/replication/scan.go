package replication

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// statement is a query of some of a table's rows.
type statement struct {
	sql        string
	parameters [][]byte
	part       pgdb.Part
}

// scan runs a query and passes each row to visit. It asks for the values in text format, which is what the stream
// sends, whereas a cast to text can differ. After an error the snapshot is of no further use.
func (v *TableView) scan(ctx context.Context, query statement, visit func(row [][]byte) error) error {
	visited := false
	err := v.snapshot.withinSavepoint(ctx, func() error {
		return v.snapshot.run(ctx, v.oid, query, func(row [][]byte) error {
			visited = true
			return visit(row)
		})
	})
	if pgdb.IsUnresolvedName(err) && !visited {
		query.sql = pgdb.RestoringPath(query.sql)
		err = v.snapshot.withinSavepoint(ctx, func() error {
			if err := pgdb.UseApplicationPath(ctx, v.snapshot.conn, v.oid); err != nil {
				return err
			}
			return v.snapshot.run(ctx, v.oid, query, visit)
		})
	}
	// Planning locks every index. REINDEX can hold those locks even while we have ours on the table.
	if pgdb.IsLockConflict(err) {
		return errAltered
	}
	if pgdb.IsUnresolvedName(err) && !visited {
		return cmp.Or(v.snapshot.requireSamePart(ctx, v.oid, query.part), err)
	}
	return err
}

// withinSavepoint runs work, and then frees the locks that it took on partitions and indexes.
// If those were kept until the snapshot ends, they could fill the server's lock table.
func (s *Snapshot) withinSavepoint(ctx context.Context, work func() error) error {
	if _, err := s.conn.Exec(ctx, "SAVEPOINT scan"); err != nil {
		return pgdb.Explain(fmt.Errorf("set savepoint: %w", err))
	}
	err := work()
	_, rollbackErr := s.conn.Exec(ctx, "ROLLBACK TO scan; RELEASE scan")
	return cmp.Or(err, pgdb.Explain(rollbackErr))
}

// run returns visit's error as it is.
func (s *Snapshot) run(ctx context.Context, table uint32, query statement, visit func(row [][]byte) error) error {
	conn := s.conn.PgConn()
	if !slices.Equal(query.part.Leaves, []uint32{table}) {
		// The snapshot has locked only the table itself. Planning the query locks the partitions that it reads.
		planOnly := "SELECT FROM (" + query.sql + ") query LIMIT 0"
		if _, err := conn.ExecParams(ctx, planOnly, query.parameters, nil, nil, nil).Close(); err != nil {
			return pgdb.Explain(fmt.Errorf("lock partitions: %w", err))
		}
		if err := s.requireSamePart(ctx, table, query.part); err != nil {
			return err
		}
	}
	result := conn.ExecParams(ctx, query.sql, query.parameters, nil, nil, nil)
	for result.NextRow() {
		if err := visit(result.Values()); err != nil {
			s.abort() // Otherwise, closing the result would read the rest of the table.
			_, _ = result.Close()
			return err
		}
	}
	_, err := result.Close()
	return pgdb.Explain(err)
}

// requireSamePart fails unless reading a part gives the rows that it had in the snapshot.
func (s *Snapshot) requireSamePart(ctx context.Context, table uint32, part pgdb.Part) error {
	renamed, err := part.Renamed(ctx, s.conn)
	if renamed {
		return errAltered
	}
	if err != nil {
		return err
	}
	return s.requireUnaltered(ctx, table, part.Leaves)
}

// requireUnaltered fails if any of the tables was rewritten or dropped after the snapshot, which would make it look
// empty. Unless root is 0, the tables must also still be its partitions.
func (s *Snapshot) requireUnaltered(ctx context.Context, root uint32, tables []uint32) error {
	var altered bool
	err := s.conn.QueryRow(ctx, `
		SELECT EXISTS (
			SELECT FROM pg_class WHERE oid = ANY($2::oid[]) AND relkind = 'r' AND (
				relfilenode IS DISTINCT FROM pg_relation_filenode(oid)
				OR $1::oid <> 0 AND pg_partition_root(oid) IS DISTINCT FROM pg_partition_root($1::oid)
			)
		)`, root, tables).Scan(&altered)
	if altered {
		return errAltered
	}
	return pgdb.Explain(err)
}
