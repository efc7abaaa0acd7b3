package replication

import (
	"fmt"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

func TestStreamedColumnsAreMatchedToALaterCatalog(t *testing.T) {
	const xid = 100
	live := func(id int16, name string) pgdb.Attribute { return pgdb.Attribute{ID: id, Name: name, Sent: true} }
	dropped := func(id int16) pgdb.Attribute { return pgdb.Attribute{ID: id, Dropped: true} }
	addedLater := pgdb.Attribute{ID: 3, Name: "b", Sent: true, Version: xid + 1}
	known := []event.Column{{ID: 1, Name: "a"}, {ID: 2, Name: "b"}}
	doubtful := []event.Column{{ID: 1, Name: "a"}, {Name: "c", MayBe: []int16{2, 3}}}
	for _, c := range []struct {
		name, streamed string
		catalog        []pgdb.Attribute
		known          []event.Column
		want           string
	}{
		{"unchanged", "a b", []pgdb.Attribute{live(1, "a"), live(2, "b")}, nil, "1[] 2[]"},
		{"renamed since", "a b", []pgdb.Attribute{live(1, "a"), live(2, "c")}, nil, "1[] 2[]"},
		{"names swapped since", "a b", []pgdb.Attribute{live(1, "b"), live(2, "a")}, nil, "1[] 2[]"},
		{"dropped and added again", "a b", []pgdb.Attribute{live(1, "a"), dropped(2), addedLater}, known, "1[] 2[]"},
		{"in doubt", "a b", []pgdb.Attribute{live(1, "a"), dropped(2), live(3, "c")}, nil, "1[] 0[2 3]"},
		{"still in doubt", "a c", []pgdb.Attribute{live(1, "a"), dropped(2), dropped(3)}, doubtful, "1[] 0[2 3]"},
		{"table dropped", "a c", nil, known, "1[] 0[2]"},
	} {
		var columns []event.Column
		for name := range strings.FieldsSeq(c.streamed) {
			columns = append(columns, event.Column{Name: name})
		}
		identify(columns, c.catalog, c.known, xid)
		var ids []string
		for _, column := range columns {
			ids = append(ids, fmt.Sprintf("%d%v", column.ID, column.MayBe))
		}
		if got := strings.Join(ids, " "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
