package mysql

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/preflight"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/statement"
)

func TestColumnsKeepTheirIDs(t *testing.T) {
	for _, c := range []struct {
		// Each step is the clauses of an ALTER TABLE, or after "=" the names that rows come with.
		steps []string
		// announced is a column that the catalog has shown before the stream came to it.
		announced source.Column
		want      string
	}{
		{steps: []string{"CHANGE a b int, CHANGE B a int"}, want: "a2[] b1[]"},
		{steps: []string{"DROP a, RENAME COLUMN b TO a, ADD b int"}, want: "a2[] b3[]"},
		{steps: []string{"DROP b", "ADD b int", "ADD IF NOT EXISTS a int"}, want: "a1[] b3[]"},
		{steps: []string{"=A c", "=A d"}, want: "A1[] d4[2 3]"},
		{steps: []string{"ADD x int", "ADD c int"}, announced: source.Column{ID: 3, Name: "c"}, want: "a1[] b2[] c3[] x4[]"},
	} {
		state, table := &tableState{}, &source.Table{}
		state.matchByName(table, []string{"a", "b"})
		state.DescribedID = state.LastID
		table.Columns = []source.Column{c.announced}
		for _, step := range c.steps {
			if names, areNames := strings.CutPrefix(step, "="); areNames {
				state.matchByName(table, strings.Fields(names))
			} else {
				state.alter(table, statement.Parse("ALTER TABLE t "+step, "shop", statement.Mode{}).Alteration)
			}
		}
		var columns []string
		for _, column := range state.Columns {
			columns = append(columns, fmt.Sprintf("%s%d%v", column.Name, column.ID, column.MayBe))
		}
		slices.Sort(columns)
		if got := strings.Join(columns, " "); got != c.want {
			t.Errorf("%q gives %s, want %s", c.steps, got, c.want)
		}
	}
}

func TestAnyNameComesBackFromItsID(t *testing.T) {
	long, quotes := strings.Repeat("表", 64), strings.Repeat(`"`, 64)
	for _, name := range []string{"orders", "Order Lines", `a"b`, "a`b", "a.b", "a*", "/a/", "a\tb", long, quotes} {
		table := connectors.TableName{Schema: name, Name: name}
		if got := nameOf(preflight.TableID(table)); got != table {
			t.Errorf("%q comes back as %q", table, got)
		}
	}
}
