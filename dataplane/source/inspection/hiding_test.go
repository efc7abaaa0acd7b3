package inspection

import (
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
)

func table(id connectors.TableID, name string, columns ...string) Table {
	return Table{ID: id, Name: connectors.TableName{Schema: "public", Name: name}, Columns: columns}
}

var (
	users    = table("1", "users", "id", "name", "ssn")
	hiding   = connectors.TableEntry{Name: "public.users", Choice: connectors.Choice{Exclude: []string{"ssn"}}}
	wildcard = connectors.TableEntry{Name: "public.*"}
)

// streamingUsers returns the inspection of a connector that hides a part of users, and remembers some of its columns.
func streamingUsers(remembered []string) *Inspection {
	in := &Inspection{Spec: connectors.Spec{Tables: []connectors.TableEntry{hiding, wildcard}}}
	in.Options.Routes = []connectors.Route{{ID: users.ID, Table: users.Name, Choice: hiding.Choice, Columns: remembered}}
	return in
}

// requireFinding fails unless some check's message contains want. For "", there must be no check.
func requireFinding(t *testing.T, in *Inspection, want string) {
	t.Helper()
	if got := in.Found.Checks.String(); (got == "") != (want == "") || !strings.Contains(got, want) {
		t.Errorf("want %q, got %q", want, got)
	}
}

func TestWildcardRevealsNothingThatIsHidden(t *testing.T) {
	for name, c := range map[string]struct {
		table Table
		entry connectors.TableEntry
		want  string
	}{
		"renamed":         {table("1", "people", "id", "name", "ssn"), wildcard, "has so far been hidden"},
		"a backup":        {table("2", "backup", "id", "name", "ssn"), wildcard, "has the columns of public.users"},
		"a listed backup": {table("2", "backup", "id", "name", "ssn"), connectors.TableEntry{Name: "public.backup"}, ""},
		"nothing hidden":  {table("2", "names", "id", "name"), wildcard, ""},
		"another table":   {table("2", "taxes", "ssn", "year"), wildcard, ""},
	} {
		t.Run(name, func(t *testing.T) {
			in := streamingUsers(nil)
			in.CheckKeepsHiding(users, hiding)
			in.CheckKeepsHiding(c.table, c.entry)
			requireFinding(t, in, c.want)
		})
	}
}

func TestTableThatIsKnownOnlyByNameStaysHidden(t *testing.T) {
	for name, c := range map[string]struct {
		// now has the columns of the table that is called users, if there is one, and other those of a new table.
		now, other string
		refused    bool
	}{
		"renamed":                        {other: "id name ssn", refused: true},
		"renamed, with its column":       {other: "id name tax_id", refused: true},
		"renamed, with few columns":      {other: "uuid ssn", refused: true},
		"replaced by one without it":     {now: "id name", other: "id name ssn", refused: true},
		"copied after a column's rename": {now: "id name tax_id", other: "id name tax_id", refused: true},
		"renamed without the column":     {other: "id name"},
		"dropped, and another is made":   {other: "id total"},
		"a similar one beside it":        {now: "id name ssn", other: "id name city"},
	} {
		t.Run(name, func(t *testing.T) {
			in := streamingUsers(users.Columns)
			in.GuardRemembered(func(connectors.TableName) bool { return c.now != "" })
			if c.now != "" {
				in.CheckKeepsHiding(table(users.ID, "users", strings.Fields(c.now)...), hiding)
			}
			in.CheckKeepsHiding(table("2", "people", strings.Fields(c.other)...), wildcard)
			if refused := len(in.Found.Checks.Failed()) > 0; refused != c.refused {
				t.Errorf("refused is %t: %s", refused, in.Found.Checks)
			}
		})
	}
}
