package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestAlertsOutlastAFloodOfOtherNotices(t *testing.T) {
	cp := checkpoint{setup: &setup{}}
	const alerts = 3 * mostNotices
	for i := range alerts {
		cp.tell(tenants.ConnectorGap, "<gap %d>", i)
		for range 5 {
			cp.tell(tenants.SignalLogged, "noise")
		}
	}
	var told strings.Builder
	for _, notice := range cp.setup.Notices {
		told.WriteString(notice.Message)
	}
	for i := range alerts {
		if !strings.Contains(told.String(), fmt.Sprintf("<gap %d>", i)) {
			t.Fatalf("the alert %d is lost", i)
		}
	}
	if len(cp.setup.Notices) > mostNotices {
		t.Errorf("%d notices are kept", len(cp.setup.Notices))
	}
}

// storedSink has a checkpoint, and panics at any attempt to write to it.
type storedSink struct {
	Destination
	entries map[string][]byte
}

func (s storedSink) ReadCheckpoint(context.Context) (map[string][]byte, error) { return s.entries, nil }
func (storedSink) Close()                                                      {}

func TestInitializeLeavesACheckpointThatItCannotRead(t *testing.T) {
	for position, want := range map[string]string{`{"version":99,"lsn":{"of":"a later kind"}}`: "newer Headgate", `{"version":2,"lsn":"?"}`: "read checkpoint"} {
		sink := storedSink{entries: map[string][]byte{positionKey: []byte(position), setupKey: []byte(`{"salt":"c2FsdA=="}`)}}
		// Nothing is dialled, since the checkpoint is judged first.
		config := Config{Source: connectors.Source{URL: "postgres://app@127.0.0.1:1/app"}, Destination: sink, Epoch: 1, Log: slog.New(slog.DiscardHandler)}
		config.Dial = func(context.Context, string, string) (net.Conn, error) {
			return nil, errors.New("the source was dialled")
		}
		if err := Initialize(t.Context(), config, tenants.Written{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", position, err, want)
		}
	}
}

func TestCursorComesBackWholeAndShowsNoHiddenKey(t *testing.T) {
	vault := newCursorVault([]byte("salt"), connectors.Source{URL: "postgres://app:one@127.0.0.1/app"})
	shown := &table{Identity: []string{"id"}, Columns: []column{{ID: 1, Name: "id"}}}
	hidden := *shown
	hidden.Choice.Mask = map[string]connectors.Mask{"id": connectors.Hash}
	for _, table := range []*table{shown, &hidden} {
		for _, key := range []string{"ann@example.com", "not \x80 UTF-8"} {
			cursor := &replication.Cursor{Order: "id text", Key: []string{key}}
			text, _ := json.Marshal(vault.store(table, cursor))
			var stored *storedCursor
			if err := json.Unmarshal(text, &stored); err != nil || !reflect.DeepEqual(vault.load(stored), cursor) {
				t.Errorf("%q is stored as %s, and comes back as %v (%v)", key, text, vault.load(stored), err)
			}
			other := newCursorVault([]byte("salt"), connectors.Source{URL: "postgres://app:two@127.0.0.1/app"})
			if opens := other.load(stored) != nil; opens != (table == shown) {
				t.Errorf("%s opens without the source's password: %t", text, opens)
			}
		}
	}
}

func TestCheckpointOfFormatOneGoesOnSendingItsColumnsAndHoldsLaterOnes(t *testing.T) {
	users := &table{Route: connectors.Route{Topic: "users", Choice: connectors.Choice{Exclude: []string{"ssn"}}}, Columns: []column{{ID: 1, Name: "id"}, {ID: 2, Name: "ssn"}, {ID: 5, Name: "added"}}}
	cp := checkpoint{Version: 1, tables: &[]*table{users}}
	cp.upgrade()
	upgraded := *cp.table("users")
	upgraded.Columns = append(slices.Clone(upgraded.Columns), column{ID: 6, Name: "later"})
	if sent, held := upgraded.sent(upgraded.Columns), upgraded.heldColumns(); cp.Version != 2 || len(sent) != 2 || !slices.Equal(held, []string{"later"}) {
		t.Errorf("format %d sends %v and holds %v", cp.Version, sent, held)
	}
}
