package standalone

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/fixture"
)

func openState(t *testing.T, data []byte) (*runner, *local, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "shop.json"), data, 0o600); err != nil {
		t.Fatal(err)
	}
	target, err := openLocal(Options{Spec: connectors.Spec{Name: "shop"}, StateDir: dir})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(target.close)
	r := &runner{target: target}
	return r, target, r.load(t.Context())
}

func TestStoredStateFoldersOpenWholeAndANewerOneIsRefused(t *testing.T) {
	fixture.RequireFields[runState](t, "run-ledger", "layout.routes[].oid", "layout.signalTable")
	fixture.Each(t, "run/shop.json", func(t *testing.T, _ string, data []byte) {
		r, target, err := openState(t, data)
		if err != nil || r.state.Stage != ready {
			t.Fatalf("the stage is %q: %v", r.state.Stage, err)
		}
		if err := r.save(t.Context()); err != nil {
			t.Fatal(err)
		}
		// Saving raises the version, and writes each table's id as a text.
		saved, err := json.Marshal(target.state)
		if err != nil {
			t.Fatal(err)
		}
		fixture.RequireKept(t, data, saved, "version", "oid")
		for i, was := range gjson.GetBytes(data, "entries.run.layout.routes.#.oid").Array() {
			if is := r.state.Resolved.Routes[i].ID; string(is) != was.Raw {
				t.Errorf("the table with the OID %s has the id %q", was.Raw, is)
			}
		}

		newer := bytes.ReplaceAll(data, []byte(`"version":`), []byte(`"version":9`))
		if _, _, err := openState(t, newer); err == nil || !strings.Contains(err.Error(), "newer Headgate") {
			t.Errorf("got %v", err)
		}
	})
}
