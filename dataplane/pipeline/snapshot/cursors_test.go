package snapshot

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

func TestCursorComesBackWholeAndShowsNoHiddenKey(t *testing.T) {
	cursors := NewCursors([]byte("salt"), connectors.Source{URL: "postgres://app:one@127.0.0.1/app"})
	underOtherPassword := NewCursors([]byte("salt"), connectors.Source{URL: "postgres://app:two@127.0.0.1/app"})
	shown := &checkpoint.Table{Identity: []string{"id"}, Columns: []source.Column{{ID: 1, Name: "id"}}}
	hidden := *shown
	hidden.Choice.Mask = map[string]connectors.Mask{"id": connectors.Hash}
	for _, table := range []*checkpoint.Table{shown, &hidden} {
		for _, key := range []string{"ann@example.com", "not \x80 UTF-8"} {
			cursor := &source.Cursor{Order: "id text", Key: []string{key}}
			text, _ := json.Marshal(cursors.store(table, cursor))
			var stored *checkpoint.Cursor
			if err := json.Unmarshal(text, &stored); err != nil || !reflect.DeepEqual(cursors.load(stored), cursor) {
				t.Errorf("%q is stored as %s, and comes back as %v (%v)", key, text, cursors.load(stored), err)
			}
			if opens := underOtherPassword.load(stored) != nil; opens != (table == shown) {
				t.Errorf("%s opens without the source's password: %t", text, opens)
			}
		}
	}
}
