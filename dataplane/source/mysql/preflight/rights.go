package preflight

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// Every right is tried, and none is looked up. So one that comes through a role counts, and a revoked one does not.

func (p *preflight) grantSQL(right, on string) string {
	return fmt.Sprintf("GRANT %s ON %s TO %s;", right, on, p.account)
}

func (p *preflight) readAccount(ctx context.Context) error {
	row, err := p.conn.QueryRow(ctx, "SELECT CURRENT_USER()")
	if err != nil {
		return fmt.Errorf("read account: %w", err)
	}
	// The user's name may hold an @, and the host's may not.
	account := row.Text(0)
	at := max(strings.LastIndexByte(account, '@'), 0)
	p.account = column.QuoteName(account[:at]) + "@" + column.QuoteName(strings.TrimPrefix(account[at:], "@"))
	return nil
}

// checkReplicationRights also reads the binlog's status.
func (p *preflight) checkReplicationRights(ctx context.Context) (err error) {
	const check = "replication"
	if err := p.readAccount(ctx); err != nil {
		return err
	}
	p.log, err = mydb.ReadLogStatus(ctx, p.conn)
	switch {
	case mydb.IsDenied(err):
		p.Fail(check, p.grantSQL("REPLICATION CLIENT", "*.*"), "The user may not ask where the binlog ends.")
	case err != nil && !errors.Is(err, mydb.ErrNoLog):
		return err
	}
	if p.Options.OnlyDiscovers() { // The connector is reading the binlog already.
		return nil
	}

	err = p.tryDump(ctx)
	switch code := mydb.Code(err); {
	case mydb.IsDenied(err) || code == mysql.ER_ACCESS_DENIED_ERROR:
		p.Fail(check, p.grantSQL("REPLICATION SLAVE", "*.*"), "The user may not read the binlog.")
	case code == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG && len(p.Found.Checks.Failed()) > 0:
		// The server has accepted the user. It refuses for a setting that another check has reported.
	case err != nil:
		_, message, fix := p.Explain(err)
		p.Fail(check, fix, "The binlog could not be read. %s", message)
	}
	p.Pass(check, "The user may read the binlog.")
	return nil
}

// tryDump asks for the binlog from its end, and reads one event.
func (p *preflight) tryDump(ctx context.Context) error {
	executed, err := mydb.ReadExecuted(ctx, p.conn)
	if err != nil {
		return err
	}
	// A reader with the server id 0 displaces no other, and the server ends its session at the end of the binlog.
	dump, err := p.db.OpenDump(ctx, mydb.Replica{UUID: uuid.New()}, executed)
	if err != nil {
		return err
	}
	defer dump.Close()
	defer context.AfterFunc(ctx, dump.Disconnect)()
	_, err = dump.Next()
	return err
}

// failUnreadable asks for the whole table. With a right to only some columns, the server would hide the others from
// the catalog, although the binlog has them.
func (p *preflight) failUnreadable(table connectors.TableName) {
	p.Fail("rights", p.grantSQL("SELECT", mydb.QuoteTable(table)),
		"The user may not read all of %s, or it does not exist. A right to only some of its columns is not enough: "+
			"to keep a column out of Kafka, use exclude.", table)
}

// checkWildcardsSeeAll tells of each database in which the user has no right to all tables. The catalog does not list
// the others, so a wildcard would miss them without a word.
func (p *preflight) checkWildcardsSeeAll(ctx context.Context, selected []source.SelectedTable) error {
	syntax := p.Spec.Syntax()
	databases := map[string]bool{}
	for _, table := range selected {
		if table.ByWildcard(syntax) {
			databases[table.Name.Schema] = true
		}
	}
	if _, wildcards := splitEntries(p.Spec); len(wildcards) > 0 && len(selected) == 0 {
		databases[p.db.Address().Database] = true
	}
	for _, database := range slices.Sorted(maps.Keys(databases)) {
		if err := p.warnIfPartlyVisible(ctx, database); err != nil {
			return err
		}
	}
	return nil
}

func (p *preflight) warnIfPartlyVisible(ctx context.Context, database string) error {
	// Only a user with the right to the whole database is told that a table does not exist.
	missing := connectors.TableName{Schema: database, Name: uuid.NewString()}
	err := p.conn.Exec(ctx, "SELECT 1 FROM "+mydb.QuoteTable(missing))
	switch {
	case mydb.IsDenied(err):
		p.Warn("rights", p.grantSQL("SELECT", column.QuoteName(database)+".*"),
			"The user may not read the whole database %s, so Headgate sees only the tables that it has a right to.", database)
	case err != nil && mydb.Code(err) == 0:
		return fmt.Errorf("try right to database: %w", err)
	}
	return nil
}
