package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func hashing(table, column string) connectors.TableEntry {
	return connectors.TableEntry{Name: table, Choice: connectors.Choice{Mask: map[string]connectors.Mask{column: connectors.Hash}}}
}

func requireNoneHolds(tb testing.TB, records []record, text string) {
	tb.Helper()
	for _, r := range records {
		if strings.Contains(r.Key+r.Value, text) {
			tb.Fatalf("a record shows %q: %s", text, short(r.Value))
		}
	}
}

func (c *connector) awaitHeld(want string) {
	c.tb.Helper()
	c.awaitStatus(func(s connectors.Status) bool { return fmt.Sprint(s.HeldColumns) == want })
}

func TestColumnThatAMigrationCopiesFromAHiddenOneIsHeld(t *testing.T) {
	t.Parallel()
	users := hashing("t", "email")
	p := newPipeline(t, `CREATE TABLE t (id int PRIMARY KEY, email text); INSERT INTO t VALUES (1, 'ann@example.com');`+strings.ReplaceAll(simpleTable, " t ", " d "),
		tables(users, connectors.TableEntry{Name: "d"}))
	p.site.keepRunning(catchUp)
	p.source.exec(`ALTER TABLE t ADD _new_email text`, `UPDATE t SET _new_email = email`)
	p.tenant.awaitTold(tenants.ColumnHeld, `"_new_email" of public.t`)
	p.awaitHeld("[{public.t [_new_email]}]")
	p.source.exec(`ALTER TABLE t DROP email`, `UPDATE t SET id = id`, `ALTER TABLE t RENAME _new_email TO email`)
	p.awaitHeld("[]")
	p.requireVerified()
	if records := p.records("t"); string(records[len(records)-1].After["email"]) != string(records[0].After["email"]) {
		t.Errorf("under its old name the column is not hashed as before: %s", records[len(records)-1].Value)
	}

	// Nothing but a decision releases a column: no other edit, no absence from the spec, no gap and no table that is swapped in.
	p.source.exec(`ALTER TABLE t ADD copy text`, `UPDATE t SET copy = email`)
	p.awaitHeld("[{public.t [copy]}]")
	users.Mask["email"] = connectors.Redact
	p.edit(tables(users, connectors.TableEntry{Name: "d"}))
	p.awaitHeld("[{public.t [copy]}]")
	p.edit(named("d"))
	p.source.exec(`ALTER TABLE t DROP copy, ADD later text`, `UPDATE t SET later = email`)
	p.edit(tables(users, connectors.TableEntry{Name: "d"}))
	p.awaitHeld("[{public.t [later]}]")
	p.pause()
	p.source.exec(`SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots`)
	p.resume()
	p.await(connectors.NeedsCopy)
	p.copyAnew()
	p.awaitHeld("[{public.t [later]}]")
	p.source.exec(`CREATE TABLE next (LIKE t INCLUDING ALL, other text); INSERT INTO next SELECT *, email FROM t; DROP TABLE t; ALTER TABLE next RENAME TO t`)
	p.awaitHeld("[{public.t [later other]}]")
	p.awaitSound()
	p.accept()
	p.source.exec(`UPDATE t SET id = id`)
	requireNoneHolds(t, p.settled("t"), "ann@")

	p.source.exec(`ALTER TABLE t DROP later`, `UPDATE t SET other = 'harmless'`)
	p.awaitHeld("[{public.t [other]}]")
	p.accept("t")
	p.awaitSound()
	records := p.records("t")
	requireValues(t, records[len(records)-1:], `"after":{"id":1,"email":"***","other":"harmless"}`)
	requireNoneHolds(t, records, "ann@")
}

func TestNewRuleIsRepairedWithoutShowingWhatItHides(t *testing.T) {
	t.Parallel()
	s := newSolo(t, newSource(t, `CREATE TABLE t (id int PRIMARY KEY, email text, ssn text); INSERT INTO t VALUES (1, 'ann@example.com', '123-45'), (2, 'bob@example.com', '678-90')`))
	s.catchUp()
	entry := hashing("t", "email")
	entry.Exclude, entry.OnDrop, entry.NewColumns = []string{"ssn"}, connectors.DeleteOnDrop, connectors.SendNewColumns
	s.spec.Tables = []connectors.TableEntry{entry}
	s.source.exec(`ALTER TABLE t ADD plain int`, `CREATE PUBLICATION unused`,
		`DO $$ BEGIN EXECUTE (SELECT format('ALTER PUBLICATION %I DROP TABLE t; DELETE FROM t WHERE id = 2; ALTER PUBLICATION %1$I ADD TABLE t', pubname) FROM pg_publication WHERE pubname <> 'unused'); END $$`)
	s.catchUp("--verify")
	s.source.exec(`ALTER TABLE t ADD later int`, `UPDATE t SET later = 5`)
	s.catchUp()

	records := s.records("t")[2:]
	if got := sortedStory(records); got != "-2 d2 u1 u1" || string(records[3].After["later"]) != "5" {
		t.Fatalf("got %s, ending in %s", got, records[len(records)-1].Value)
	}
	requireNoneHolds(t, records, "example.com")
	requireNoneHolds(t, records, "ssn")
}

func TestCheckpointHasNoMaskedKeyAndACopyGoesOnFromAKeyThatIsNotUTF8(t *testing.T) {
	t.Parallel()
	source := newSource(t, `SELECT`)
	source.admin.exec(`CREATE DATABASE raw OWNER app ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0`)
	source.database = &database{t, source.server.URL("app", sourcePassword, "raw")}
	// In a JSON string the byte 0x80 would become 0xEF 0xBF 0xBD, which sorts after the keys that begin with "é".
	source.exec(`CREATE TABLE users (email text PRIMARY KEY); INSERT INTO users SELECT g || '@example.com' FROM generate_series(1, 30000) g;
		CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t SELECT convert_from('\x80', 'SQL_ASCII') || g FROM generate_series(1, 16) g; INSERT INTO t SELECT 'é' || g FROM generate_series(1, 100) g`)
	s := newSolo(t, source, tables(hashing("users", "email"), connectors.TableEntry{Name: "t"}), func(spec *connectors.Spec) {
		spec.Snapshot.Mode, spec.OnBadRecord = connectors.SnapshotIncremental, connectors.DeadLetter
	})
	s.catchUp()
	if users, others := len(s.records("users")), len(s.records("t")); users != 30000 || others != 100 {
		t.Errorf("the copies have sent %d and %d rows", users, others)
	}
	var stored strings.Builder
	s.tenant.scan("_headgate-run."+s.name, func(r *kgo.Record) { stored.Write(r.Value) })
	if cursors := regexp.MustCompile(`"upTo":.{99}`).FindAllString(stored.String(), -1); strings.Contains(stored.String(), "example.com") || !strings.Contains(stored.String(), `"sealed":`) {
		t.Errorf("the checkpoints have the cursors %q", cursors)
	}
}
