package checkpoint

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/memory"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestAlertsOutlastAFloodOfOtherNotifications(t *testing.T) {
	cp := New(Setup{})
	const alerts = 3 * MaxNotifications
	for i := range alerts {
		cp.Notifyf(tenants.ConnectorGap, "<gap %d>", i)
		for range 5 {
			cp.Notifyf(tenants.SignalLogged, "noise")
		}
	}
	var told strings.Builder
	for _, notification := range cp.Setup().Notifications {
		told.WriteString(notification.Message)
	}
	for i := range alerts {
		if !strings.Contains(told.String(), fmt.Sprintf("<gap %d>", i)) {
			t.Fatalf("the alert %d is lost", i)
		}
	}
	if kept := len(cp.Setup().Notifications); kept > MaxNotifications {
		t.Errorf("%d notifications are kept", kept)
	}
}

func TestCheckpointOfANewerFormatIsRefused(t *testing.T) {
	_, err := Decode(Records{positionKey: []byte(`{"version": 999, "position": {}}`)}, memory.New())
	if err == nil || connectors.IsGap(err) || !strings.Contains(err.Error(), "newer Headgate") {
		t.Errorf("got %v", err)
	}
}

func TestEditLeavesEarlierCopiesAloneAndOnlyItsTableIsWritten(t *testing.T) {
	stored := New(Setup{})
	stored.SetTables([]*Table{{Topic: "c"}, {Topic: "a"}, {Topic: "b"}})
	next := stored
	next.Edit("a", func(t *Table) { t.Checksum = "edited" })
	next.SetTables(next.Select(func(t *Table) bool { return t.Topic != "c" }))
	if stored.Table("a").Checksum != "" || stored.Table("c") == nil {
		t.Error("the stored checkpoint has changed")
	}

	entries, err := next.Encode(&stored)
	var written []string
	for _, entry := range entries {
		written = append(written, fmt.Sprint(entry.Key, " ", entry.Value != nil))
	}
	if want := []string{"position true", "table/a true", "table/c false"}; err != nil || !slices.Equal(written, want) {
		t.Errorf("got %q, %v", written, err)
	}
}

func TestEditRefusesATableThatIsNotThere(t *testing.T) {
	cp := New(Setup{})
	cp.SetTables([]*Table{{Topic: "b"}})
	if !panics(func() { cp.Edit("a", func(*Table) {}) }) {
		t.Error("its neighbour was edited")
	}
}

func panics(work func()) (did bool) {
	defer func() { did = recover() != nil }()
	work()
	return false
}

func TestSnapshotTransitions(t *testing.T) {
	type snapshot = Snapshot
	keyed := []string{"id"}
	for name, test := range map[string]struct {
		identity []string
		from     Snapshot
		event    SnapshotEvent
		want     *Snapshot
	}{
		"beginning lets the stream through": {
			keyed,
			snapshot{Stage: Reading, Consistent: true, StreamSuppressed: true, TruncateFirst: true},
			Begun, &snapshot{Stage: Reading, Consistent: true},
		},
		"a truncate is sent once": {
			keyed, snapshot{Stage: Reading, TruncateFirst: true}, TruncateSent, &snapshot{Stage: Reading},
		},
		"chunks must be confirmed":          {keyed, snapshot{Stage: Reading}, RowsRead, &snapshot{Stage: Confirming}},
		"a consistent snapshot need not be": {keyed, snapshot{Stage: Reading, Consistent: true}, RowsRead, nil},
		"confirming ends it":                {keyed, snapshot{Stage: Confirming}, Confirmed, nil},
		"unless it prunes": {
			keyed, snapshot{Stage: Confirming, PruneAfter: true}, Confirmed, &snapshot{Stage: Pruning, PruneAfter: true},
		},
		"pruning ends it": {keyed, snapshot{Stage: Pruning}, Pruned, nil},
		"leaked rows are taken back": {
			keyed, snapshot{Stage: Reading}, RowsLeaked, &snapshot{Stage: Reading, TruncateFirst: true},
		},
		"an interrupted one goes on in chunks": {
			keyed, snapshot{Stage: Reading, Consistent: true}, Interrupted, &snapshot{Stage: Reading},
		},
		"and is described first if nothing was sent": {
			keyed,
			snapshot{Stage: Reading, Consistent: true, StreamSuppressed: true},
			Interrupted, &snapshot{Stage: Describing, StreamSuppressed: true},
		},
		"without a key it starts over": {
			nil,
			snapshot{Stage: Reading, Consistent: true},
			Interrupted, &snapshot{Stage: Reading, Consistent: true, StreamSuppressed: true, TruncateFirst: true},
		},
		"a restart forgets its progress": {
			keyed,
			snapshot{Stage: Confirming, Consistent: true, Saved: Progress{Rows: 5}},
			Restarted, &snapshot{Stage: Reading},
		},
	} {
		table := Table{Identity: test.identity, Snapshot: &test.from}
		if diff := cmp.Diff(test.want, table.Next(test.event)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}

	for stage, event := range map[Stage]SnapshotEvent{Describing: RowsRead, Reading: Confirmed, Confirming: Pruned} {
		table := Table{Snapshot: &Snapshot{Stage: stage}}
		if !panics(func() { table.Next(event) }) {
			t.Errorf("a snapshot that is %s can be %s", stage, event)
		}
	}
}
