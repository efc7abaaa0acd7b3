package preflight

import (
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/match"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// table returns a table in the schema public that logs whole rows.
func table(oid uint32, name string, columns ...string) pgdb.TableFacts {
	return pgdb.TableFacts{
		Table:        pgdb.Table{OID: oid, Name: connectors.TableName{Schema: "public", Name: name}},
		Identity:     pgdb.IdentityFull,
		Columns:      columns,
		SchemaUsable: true,
	}
}

// requireFinding fails unless some check's status, message and fix contain want. For "", there must be no check.
func requireFinding(t *testing.T, p *preflight, want string) {
	t.Helper()
	var got strings.Builder
	for _, check := range p.Found.Checks {
		got.WriteString(string(check.Status) + ": " + check.Message + " " + check.Fix + "\n")
	}
	if (got.Len() == 0) != (want == "") || !strings.Contains(got.String(), want) {
		t.Errorf("want %q, got:\n%s", want, &got)
	}
}

func TestChosenKeyFailsOnlyIfARowCouldBeLost(t *testing.T) {
	email := []string{"email"}
	for name, c := range map[string]struct {
		index   pgdb.UniqueIndex
		compact bool
		want    string
	}{
		"unique":             {index: pgdb.UniqueIndex{Columns: email}},
		"shared":             {index: pgdb.UniqueIndex{Columns: []string{"id", "email"}}, want: "warn: Nothing keeps"},
		"shared, compacted":  {index: pgdb.UniqueIndex{Columns: []string{"id"}}, compact: true, want: "fail: Nothing"},
		"unique unless null": {index: pgdb.UniqueIndex{Columns: email, Nullable: email}, want: `"email" SET NOT NULL;`},
		"deferrable":         {index: pgdb.UniqueIndex{Columns: email, Deferrable: true}, want: "fail: The key (email)"},
	} {
		t.Run(name, func(t *testing.T) {
			p := &preflight{}
			p.Spec.Topics.Compact = c.compact
			users := table(1, "users", "id", "email")
			users.Uniques = []pgdb.UniqueIndex{c.index}
			p.checkKey(users, connectors.Choice{Key: email})
			requireFinding(t, p, c.want)
		})
	}
}

func TestKeyColumnMayBeHashedButNotOtherwiseMasked(t *testing.T) {
	users := table(1, "users", "id")
	users.PrimaryKey = []string{"id"}
	for mask, want := range map[connectors.Mask]string{connectors.Hash: "", connectors.Redact: "told apart"} {
		p := &preflight{}
		p.checkKey(users, connectors.Choice{Mask: map[string]connectors.Mask{"id": mask}})
		requireFinding(t, p, want)
	}
}

func TestGrantCoversNoExcludedColumn(t *testing.T) {
	users := table(1, "users", "id", "ssn")
	users.Unreadable = users.Columns
	for want, excluded := range map[string][]string{
		`GRANT SELECT ON "public"."users" TO cdc;`:        nil,
		`GRANT SELECT ("id") ON "public"."users" TO cdc;`: {"ssn"},
	} {
		p := &preflight{role: "cdc"}
		entries := map[uint32]connectors.TableEntry{1: {Choice: connectors.Choice{Exclude: excluded}}}
		reads, err := p.readsOf(t.Context(), []pgdb.TableFacts{users}, entries)
		if err != nil {
			t.Fatal(err)
		}
		p.checkReadRights(reads)
		requireFinding(t, p, want)
	}
}

func TestSnapshotNeedsASecondFreeSlot(t *testing.T) {
	oneFree := serverSettings{maxSlots: 4, otherSlots: 3, maxSenders: 4}
	p := &preflight{provider: selfHosted}
	p.checkCapacity(oneFree)
	requireFinding(t, p, "max_replication_slots = 13")

	p = &preflight{provider: selfHosted}
	p.Spec.Snapshot.Mode = connectors.SnapshotNever
	p.checkCapacity(oneFree)
	requireFinding(t, p, "pass: 1 replication slots are free")
}

func TestDebeziumsPublicationMayHoldAPartitionByItsRoot(t *testing.T) {
	partition := match.Relation{ID: "2", Ancestors: []connectors.TableID{"1"}}
	for want, scope := range map[string]publicationScope{
		"":              {allOperations: true, narrowed: map[connectors.TableID]bool{"1": false}},
		"does not hold": {allOperations: true, narrowed: map[connectors.TableID]bool{"3": false}},
		"has a row filter or a column list for": {
			allOperations: true, narrowed: map[connectors.TableID]bool{"1": true, "2": false},
		},
		"leaves out some kinds of change to": {allTables: true},
	} {
		if got := scope.omission(partition); got != want {
			t.Errorf("%+v: got %q", scope, got)
		}
	}
}
