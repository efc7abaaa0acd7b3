package replication

import (
	"cmp"
	"context"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// statement is a query of some of a table's rows.
type statement struct {
	sql        string
	parameters [][]byte
	part       pgdb.Part
}

// scan asks for the values as text, which is what the stream sends. A cast to text is not.
// After an error the snapshot is of no further use.
func (c *TableView) scan(ctx context.Context, query statement, visit func(row [][]byte) error) error {
	visited := false
	err := c.snapshot.withinSavepoint(ctx, func() error {
		return c.snapshot.run(ctx, c.oid, query, func(row [][]byte) error {
			visited = true
			return visit(row)
		})
	})
	if pgdb.IsUnresolvedName(err) && !visited {
		query.sql = pgdb.RestoringPath(query.sql)
		err = c.snapshot.withinSavepoint(ctx, func() error {
			if err := pgdb.UseApplicationPath(ctx, c.snapshot.conn, c.oid); err != nil {
				return err
			}
			return c.snapshot.run(ctx, c.oid, query, visit)
		})
	}
	if pgdb.IsLockConflict(err) { // planning locks every index, and REINDEX holds those without keeping us from the table
		return errAltered
	}
	if pgdb.IsUnresolvedName(err) && !visited {
		return cmp.Or(c.snapshot.requireSamePart(ctx, c.oid, query.part), err)
	}
	return err
}

// withinSavepoint frees the locks that work takes on partitions and indexes. Kept until the snapshot ends, they could fill the server's table of locks.
func (s *Snapshot) withinSavepoint(ctx context.Context, work func() error) error {
	if _, err := s.conn.Exec(ctx, "SAVEPOINT scan"); err != nil {
		return pgdb.Explain(err)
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
		if _, err := conn.ExecParams(ctx, "SELECT FROM ("+query.sql+") query LIMIT 0", query.parameters, nil, nil, nil).Close(); err != nil {
			return pgdb.Explain(err)
		}
		if err := s.requireSamePart(ctx, table, query.part); err != nil {
			return err
		}
	}
	result := conn.ExecParams(ctx, query.sql, query.parameters, nil, nil, nil)
	for result.NextRow() {
		if err := visit(result.Values()); err != nil {
			s.abort() // or closing the result would read the rest of the table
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

// requireUnaltered fails if some tables were rewritten or dropped after the snapshot, which would make them look empty to it.
// Unless root is 0, they must also still be its partitions.
func (s *Snapshot) requireUnaltered(ctx context.Context, root uint32, tables []uint32) error {
	var altered bool
	err := s.conn.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM pg_class WHERE oid = ANY($2::oid[]) AND relkind = 'r' AND (relfilenode IS DISTINCT FROM pg_relation_filenode(oid)
			OR $1::oid <> 0 AND pg_partition_root(oid) IS DISTINCT FROM pg_partition_root($1::oid)))`, root, tables).Scan(&altered)
	if altered {
		return errAltered
	}
	return pgdb.Explain(err)
}
