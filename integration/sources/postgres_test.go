package sources

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres"
	"github.com/headgate-cdc/headgate/dataplane/source/sourcetest"
	"github.com/headgate-cdc/headgate/integration/harness"
)

func TestPostgresKeepsThePromises(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T, test func(*testing.T, sourcetest.Database)) {
		server := harness.NewSource(t, `
			CREATE TABLE orders (id int PRIMARY KEY, v text);
			CREATE TABLE users (id int PRIMARY KEY, v text)`)
		test(t, &postgresDatabase{t: t, server: server, added: map[string][]string{}})
	})
}

const connectorID connectors.ID = "conformance"

// postgresDatabase is PostgreSQL's sourcetest.Database.
type postgresDatabase struct {
	t      *testing.T
	server *harness.Source
	// added has, by table, the columns that have been added.
	added map[string][]string
}

func (d *postgresDatabase) Provision(spec connectors.Spec) pipeline.Config {
	ctx := d.t.Context()
	spec.Source.URL = d.server.URL
	connector := provision.Connector{
		ID: connectorID, Spec: spec, Adapter: postgres.Adapter{}, Dial: new(net.Dialer).DialContext,
	}
	found := harness.Must(connector.Adapter.Preflight(ctx, spec, connector.Dial, source.PreflightOptions{}))(d.t)
	resolved := connectors.ResolvedSpec{Naming: connectors.Naming{Spec: spec.Redacted()}}
	for _, table := range found.Tables {
		resolved.Routes = append(resolved.Routes, connectors.Route{ID: table.ID, Table: table.Name})
	}
	admin := harness.Must(connector.OpenAdmin())(d.t)
	defer admin.Close()
	for _, object := range connector.Objects() {
		harness.Check(d.t, admin.Ensure(ctx, object, resolved, func(string) {}))
	}
	return connector.PipelineConfig(resolved)
}

// statements returns the SQL for some changes. The suite's names and values need no quoting.
func (d *postgresDatabase) statements(changes []sourcetest.Change) string {
	var sql strings.Builder
	for _, c := range changes {
		if c.Value == "" {
			fmt.Fprintf(&sql, "DELETE FROM %s WHERE id = %d;", c.Table, c.ID)
			continue
		}
		columns := append([]string{"v"}, d.added[c.Table]...)
		values := strings.Repeat(", '"+c.Value+"'", len(columns))
		fmt.Fprintf(&sql, "INSERT INTO %s VALUES (%d%s) ON CONFLICT (id) DO UPDATE SET (%s) = ROW(%s);",
			c.Table, c.ID, values, strings.Join(columns, ", "), values[1:])
	}
	return sql.String()
}

func (d *postgresDatabase) Commit(changes ...sourcetest.Change) { d.server.Exec(d.statements(changes)) }

// CommitSilently writes while the table is unlogged, which it can be only outside the publication.
func (d *postgresDatabase) CommitSilently(changes ...sourcetest.Change) {
	d.server.Exec(fmt.Sprintf(`
		ALTER PUBLICATION %[1]s DROP TABLE %[2]s; ALTER TABLE %[2]s SET UNLOGGED;
		%[3]s
		ALTER TABLE %[2]s SET LOGGED; ALTER PUBLICATION %[1]s ADD TABLE %[2]s`,
		connectorID.ObjectName(), changes[0].Table, d.statements(changes)))
}

func (d *postgresDatabase) Truncate(table string) { d.server.Exec("TRUNCATE " + table) }

func (d *postgresDatabase) AddColumn(table, column string) {
	d.server.Exec(fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s text", table, column))
	d.added[table] = append(d.added[table], column)
}

func (d *postgresDatabase) Drop(table string) { d.server.Exec("DROP TABLE " + table) }

// LoseLog moves the slot past the changes, as another reader would.
func (d *postgresDatabase) LoseLog() {
	slot := connectorID.ObjectName()
	d.server.Await(`SELECT NOT active FROM pg_replication_slots WHERE slot_name = $1`, slot)
	d.server.Exec(fmt.Sprintf(`SELECT pg_replication_slot_advance('%s', pg_current_wal_flush_lsn())`, slot))
}
