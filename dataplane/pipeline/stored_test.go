package pipeline

import (
	"encoding/json"
	"testing"

	"github.com/headgate-cdc/headgate/internal/fixture"
)

func TestStoredCheckpointsOpenWhole(t *testing.T) {
	fixture.RequireFields[checkpoint](t, "checkpoint-position")
	fixture.RequireFields[setup](t, "checkpoint-setup")
	fixture.RequireFields[table](t, "checkpoint-table", "blank[]") // A comparison now tells whether a partition had rows.
	fixture.Each(t, "checkpoints/*.json", func(t *testing.T, _ string, data []byte) {
		var stored map[string]json.RawMessage
		if err := json.Unmarshal(data, &stored); err != nil {
			t.Fatal(err)
		}
		entries := map[string][]byte{}
		for key, value := range stored {
			entries[key] = value
		}
		if _, stopped := stored[stopKey]; stopped != barred(entries, 1) {
			t.Error("the bar is not read")
		}
		delete(stored, stopKey)

		cp, err := decodeCheckpoint(entries)
		rewritten, _ := cp.entries(checkpoint{})
		if err != nil || len(rewritten) != len(stored) {
			t.Fatalf("got %d of %d entries: %v", len(rewritten), len(stored), err)
		}
		for _, entry := range rewritten {
			fixture.RequireKept(t, stored[entry.Key], entry.Value)
		}
	})
}
