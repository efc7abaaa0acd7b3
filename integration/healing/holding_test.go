package healing

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func hashing(table, column string) connectors.TableEntry {
	return connectors.TableEntry{
		Name: table, Choice: connectors.Choice{Mask: map[string]connectors.Mask{column: connectors.Hash}},
	}
}

func awaitHeld(c *harness.Connector, want string) {
	c.TB.Helper()
	c.AwaitStatus(func(s connectors.Status) bool { return fmt.Sprint(s.HeldColumns) == want })
}

func TestColumnThatAMigrationCopiesFromAHiddenOneIsHeld(t *testing.T) {
	t.Parallel()
	users := hashing("t", "email")
	p := harness.NewPipeline(t, `CREATE TABLE t (id int PRIMARY KEY, email text);
		INSERT INTO t VALUES (1, 'ann@example.com');`+strings.ReplaceAll(harness.SimpleTable, " t ", " d "),
		harness.WithTables(users, connectors.TableEntry{Name: "d"}))
	p.Site.KeepRunning(harness.CatchUpSchedule)
	p.Source.Exec(`ALTER TABLE t ADD _new_email text`, `UPDATE t SET _new_email = email`)
	p.Tenant.AwaitActivity(tenants.ColumnHeld, `"_new_email" of public.t`)
	awaitHeld(p.Connector, "[{public.t [_new_email]}]")
	p.Source.Exec(`ALTER TABLE t DROP email`, `UPDATE t SET id = id`, `ALTER TABLE t RENAME _new_email TO email`)
	awaitHeld(p.Connector, "[]")
	p.RequireVerified()
	if records := p.Records("t"); string(records[len(records)-1].After["email"]) != string(records[0].After["email"]) {
		t.Errorf("under its old name the column is not hashed as before: %s", records[len(records)-1].Value)
	}

	// Nothing but a decision releases a column: no other edit, no absence from the spec, no gap and no table that is
	// swapped in.
	p.Source.Exec(`ALTER TABLE t ADD copy text`, `UPDATE t SET copy = email`)
	awaitHeld(p.Connector, "[{public.t [copy]}]")
	users.Mask["email"] = connectors.Redact
	p.Edit(harness.WithTables(users, connectors.TableEntry{Name: "d"}))
	awaitHeld(p.Connector, "[{public.t [copy]}]")
	p.Edit(harness.WithTableNames("d"))
	p.Source.Exec(`ALTER TABLE t DROP copy, ADD later text`, `UPDATE t SET later = email`)
	p.Edit(harness.WithTables(users, connectors.TableEntry{Name: "d"}))
	awaitHeld(p.Connector, "[{public.t [later]}]")
	p.Pause()
	p.Source.Exec(`SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots`)
	p.Resume()
	p.Await(connectors.NeedsCopy)
	p.Resnapshot()
	awaitHeld(p.Connector, "[{public.t [later]}]")
	p.Source.Exec(`CREATE TABLE next (LIKE t INCLUDING ALL, other text); INSERT INTO next SELECT *, email FROM t;
		DROP TABLE t; ALTER TABLE next RENAME TO t`)
	awaitHeld(p.Connector, "[{public.t [later other]}]")
	p.AwaitHealthy()
	acceptRemoval(p.Connector)
	p.Source.Exec(`UPDATE t SET id = id`)
	harness.RequireNoneHolds(t, p.SettledRecords("t"), "ann@")

	p.Source.Exec(`ALTER TABLE t DROP later`, `UPDATE t SET other = 'harmless'`)
	awaitHeld(p.Connector, "[{public.t [other]}]")
	acceptRemoval(p.Connector, "t")
	p.AwaitHealthy()
	records := p.Records("t")
	harness.RequireValues(t, records[len(records)-1:], `"after":{"id":1,"email":"***","other":"harmless"}`)
	harness.RequireNoneHolds(t, records, "ann@")
}

func TestNewRuleIsRepairedWithoutShowingWhatItHides(t *testing.T) {
	t.Parallel()
	s := harness.NewStandalone(t, harness.NewSource(t, `CREATE TABLE t (id int PRIMARY KEY, email text, ssn text);
		INSERT INTO t VALUES (1, 'ann@example.com', '123-45'), (2, 'bob@example.com', '678-90')`))
	s.CatchUp()
	entry := hashing("t", "email")
	entry.Exclude = []string{"ssn"}
	entry.OnDrop = connectors.DeleteOnDrop
	entry.NewColumns = connectors.SendNewColumns
	s.Spec.Tables = []connectors.TableEntry{entry}
	s.Source.Exec(`ALTER TABLE t ADD plain int`, `CREATE PUBLICATION unused`,
		`DO $$ BEGIN
			EXECUTE (SELECT
				format('ALTER PUBLICATION %I DROP TABLE t; DELETE FROM t WHERE id = 2; ALTER PUBLICATION %1$I ADD TABLE t', pubname)
				FROM pg_publication WHERE pubname <> 'unused'); END $$`)
	s.CatchUp("--verify")
	s.Source.Exec(`ALTER TABLE t ADD later int`, `UPDATE t SET later = 5`)
	s.CatchUp()

	records := s.Records("t")[2:]
	if got := harness.SortedSummary(records); got != "-2 d2 u1 u1" || string(records[3].After["later"]) != "5" {
		t.Fatalf("got %s, ending in %s", got, records[len(records)-1].Value)
	}
	harness.RequireNoneHolds(t, records, "example.com")
	harness.RequireNoneHolds(t, records, "ssn")
}

func TestCheckpointHasNoMaskedKeyAndACopyGoesOnFromAKeyThatIsNotUTF8(t *testing.T) {
	t.Parallel()
	source := harness.NewSource(t, `SELECT`)
	source.Admin.Exec(`CREATE DATABASE raw OWNER app ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0`)
	source.Database = &harness.Database{TB: t, URL: source.Server.URL("app", harness.SourcePassword, "raw")}
	// In a JSON string the byte 0x80 would become 0xEF 0xBF 0xBD, which sorts after the keys that begin with "é".
	source.Exec(`CREATE TABLE users (email text PRIMARY KEY);
		INSERT INTO users SELECT g || '@example.com' FROM generate_series(1, 30000) g;
		CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t SELECT convert_from('\x80', 'SQL_ASCII') || g
		FROM generate_series(1, 16) g; INSERT INTO t SELECT 'é' || g FROM generate_series(1, 100) g`)
	s := harness.NewStandalone(t, source, harness.WithTables(hashing("users", "email"), connectors.TableEntry{Name: "t"}),
		func(spec *connectors.Spec) {
			spec.Snapshot.Mode, spec.OnBadRecord = connectors.SnapshotIncremental, connectors.DeadLetter
		})
	s.CatchUp()
	if users, others := len(s.Records("users")), len(s.Records("t")); users != 30000 || others != 100 {
		t.Errorf("the copies have sent %d and %d rows", users, others)
	}
	var stored strings.Builder
	s.Tenant.Scan("_headgate-run."+s.Name, func(r *kgo.Record) { stored.Write(r.Value) })
	cursors := regexp.MustCompile(`"upTo":.{99}`).FindAllString(stored.String(), -1)
	if strings.Contains(stored.String(), "example.com") || !strings.Contains(stored.String(), `"sealed":`) {
		t.Errorf("the checkpoints have the cursors %q", cursors)
	}
}
