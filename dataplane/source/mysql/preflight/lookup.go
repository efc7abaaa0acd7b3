package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/inspection"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// lookup is what has come of looking at a table. It is zero if there is no such table.
type lookup struct {
	// table is nil unless the table exists and the user may read all of it.
	table    *mydb.Table
	isDenied bool
}

// Each table takes three queries, so many tables are shared among a few more sessions.
const (
	tablesPerSession = 100
	maxExtraSessions = 3
)

// lookUp adds to p.tables those of some tables that it lacks.
func (p *preflight) lookUp(ctx context.Context, names ...connectors.TableName) error {
	names = slices.DeleteFunc(slices.Clone(names), func(name connectors.TableName) bool {
		_, isKnown := p.tables[name]
		return isKnown
	})
	results := make([]lookup, len(names))
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	work := func(conn *mydb.Conn) (err error) {
		for err == nil {
			i := int(taken.Add(1)) - 1
			if i >= len(names) {
				break
			}
			results[i], err = readTable(ctx, conn, names[i])
		}
		return err
	}
	group.Go(func() error { return work(p.conn) })
	for range min(len(names)/tablesPerSession, maxExtraSessions) {
		group.Go(func() error { return p.db.Use(ctx, work) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, name := range names {
		p.tables[name] = results[i]
	}
	return nil
}

func readTable(ctx context.Context, conn *mydb.Conn, name connectors.TableName) (lookup, error) {
	var table *mydb.Table
	// The server refuses the * unless every column may be read. Another session's lock says nothing against the rights,
	// and need not keep the definition from being read.
	err := conn.Exec(ctx, "SELECT * FROM "+mydb.QuoteTable(name)+" LIMIT 0")
	if err == nil || mydb.Code(err) != 0 && !mydb.IsDenied(err) {
		table, err = mydb.ReadTable(ctx, conn, name)
	}
	switch {
	case mydb.IsDenied(err):
		return lookup{isDenied: true}, nil
	case errors.Is(err, mydb.ErrNoTable):
		return lookup{}, nil
	case err != nil:
		return lookup{}, fmt.Errorf("read table: %w", err)
	default:
		return lookup{table: table}, nil
	}
}

func columnNames(t *mydb.Table) []string {
	names := make([]string, len(t.Catalog))
	for i, c := range t.Catalog {
		names[i] = c.Name
	}
	return names
}

// inspected returns what the shared checks need of a table.
func inspected(t *mydb.Table) inspection.Table {
	table := inspection.Table{ID: TableID(t.Name), Name: t.Name, Columns: columnNames(t), Key: t.Key().Columns()}
	for _, key := range t.UniqueKeys {
		// Where the beginnings of values are unique, so are the values.
		index := inspection.UniqueIndex{Name: key.Name, Columns: key.Columns()}
		index.Nullable = slices.DeleteFunc(key.Columns(), func(column string) bool { return !t.IsNullable(column) })
		table.Uniques = append(table.Uniques, index)
	}
	return table
}
