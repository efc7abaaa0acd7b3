package postgres

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

func TestOnlyTheFirstEpochTakesOverASlot(t *testing.T) {
	const id = connectors.ID("abc")
	inherited := connectors.Source{Publication: "dbz_publication", Slot: "debezium"}
	supplied := source.Object{Kind: source.PublicationObject, Name: "dbz_publication", Ownership: source.Supplied}
	takenOver := source.Object{Kind: source.SlotObject, Name: "debezium", Ownership: source.TakenOver}
	ownPublication := source.Object{Kind: source.PublicationObject, Name: id.ObjectName()}
	ownSlot := source.Object{Kind: source.SlotObject, Name: id.ObjectName()}
	for _, c := range []struct {
		src   connectors.Source
		epoch int64
		want  []source.Object
	}{
		{connectors.Source{}, 0, []source.Object{ownPublication, ownSlot}},
		{inherited, 0, []source.Object{supplied, takenOver}},
		{inherited, 1, []source.Object{supplied, ownSlot}},
	} {
		if diff := cmp.Diff(c.want, Adapter{}.Objects(c.src, id, c.epoch)); diff != "" {
			t.Error(diff)
		}
	}
}
