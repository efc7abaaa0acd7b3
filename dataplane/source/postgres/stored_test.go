package postgres

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/internal/fixture"
)

// rewrite returns a checkpoint, and the records that its next commit would leave.
func rewrite(t *testing.T, stored checkpoint.Records) (checkpoint.Checkpoint, checkpoint.Records) {
	t.Helper()
	cp, err := checkpoint.Decode(stored, Adapter{})
	if err != nil {
		t.Fatal(err)
	}
	entries, err := cp.Encode(&cp)
	if err != nil {
		t.Fatal(err)
	}
	rewritten := maps.Clone(stored)
	for _, entry := range entries {
		rewritten[entry.Key] = entry.Value
	}
	return cp, rewritten
}

func TestStoredCheckpointsOpenWhole(t *testing.T) {
	fixture.Each(t, "checkpoints/*.json", func(t *testing.T, _ string, data []byte) {
		stored := checkpoint.Records{}
		for key, value := range gjson.ParseBytes(data).Map() {
			stored[key] = []byte(value.Raw)
		}
		if _, stopped := stored["stop"]; stopped != stored.Bars(1) {
			t.Error("the bar is not read")
		}

		migrated, rewritten := rewrite(t, stored)
		reread, again := rewrite(t, rewritten)
		if diff := cmp.Diff(rewritten, again); diff != "" || reread.IsOutdated() || len(rewritten) != len(stored) {
			t.Errorf("one commit does not leave all of the checkpoint in the present format: %s", diff)
		}
		if gjson.GetBytes(stored["position"], "version").Int() == 1 {
			requireFormat1Kept(t, stored, &migrated)
			requireFormat1Kept(t, stored, &reread)
		}
	})
}

// requireFormat1Kept compares what decides where a connector goes on, and what it hides.
func requireFormat1Kept(t *testing.T, stored checkpoint.Records, cp *checkpoint.Checkpoint) {
	t.Helper()
	expect := func(key, path string, got any) {
		t.Helper()
		text, _ := json.Marshal(got)
		if was := gjson.GetBytes(stored[key], path); was.Exists() {
			fixture.RequireKept(t, []byte(was.Raw), text)
		}
	}
	read := stateOf(cp.Source)
	expect("position", "lsn", replication.LSN(cp.Position))
	expect("position", "systemId", read.SystemID)
	expect("position", "last", read.Last)
	expect("position", "copy", cp.Progress)
	expect("position", "gap", cp.Gap)
	expect("position", "written", cp.Written)
	expect("setup", "salt", cp.Setup().Salt)
	expect("setup", "publication", read.Publication)
	expect("setup", "relaid", read.ReconfiguredAt)
	expect("setup", "otherIds", cp.Setup().TopicIDs)
	expect("setup", "told", cp.Setup().LastNotification)
	for _, table := range cp.Tables() {
		key := "table/" + table.Topic
		expect(key, "oid", pgdb.OID(table.ID))
		expect(key, "entry", table.Capture.ID)
		expect(key, "since", replication.LSN(table.ShapeSince))
		expect(key, "from", replication.LSN(table.StreamFrom))
		expect(key, "traits", tableStateOf(table.Source).Metadata)
		expect(key, "choice", table.Choice)
		expect(key, "aliases", table.Aliases)
		expect(key, "bound", checkpoint.With(table.Bound, "", table.NewestColumn))
		expect(key, "copy.owed", table.RequiresSnapshot())
	}
}

// No sample has every field, so this gives each field of format 1 a value in turn, and looks for its effect.
func TestStoredFieldsOfFormatOneAreAllKept(t *testing.T) {
	blank := checkpoint.Records{
		"position": []byte(`{"version":1,"lsn":1}`),
		"setup":    []byte(`{"revision":1}`),
		"table/t":  []byte(`{"oid":1,"copy":{}}`),
	}
	_, without := rewrite(t, blank)
	// The version and the topic are in every checkpoint. blank was a hint, which a comparison now does without.
	notKept := []string{"version", "topic", "blank[]"}
	for name, key := range map[string]string{"position": "position", "setup": "setup", "table": "table/t"} {
		fixture.Each(t, "../0.1.0/fields/checkpoint-"+name+".txt", func(t *testing.T, _ string, data []byte) {
			for line := range strings.Lines(string(data)) {
				path, kind, _ := strings.Cut(strings.TrimSpace(line), " ")
				if slices.Contains(notKept, path) {
					continue
				}
				stored := maps.Clone(blank)
				// Of two members with one name, the later counts.
				document := documentWith(strings.Split(path, "."), kind)
				stored[key] = []byte(strings.TrimSuffix(string(blank[key]), "}") + "," + strings.TrimPrefix(document, "{"))
				if _, with := rewrite(t, stored); cmp.Equal(with, without) {
					t.Errorf("%s is lost from %s", path, stored[key])
				}
			}
		})
	}
}

// documentWith returns a JSON object that has a value of some kind at a path, as fixture.RequireFields writes one.
func documentWith(path []string, kind string) string {
	name := strings.TrimRight(path[0], "[]")
	var value string
	switch {
	case len(path) > 1:
		value = documentWith(path[1:], kind)
	case kind == "bool":
		value = "true"
	case kind == "string":
		value = `"x"`
	case kind == "struct":
		value = `"2026-01-02T03:04:05Z"`
	default:
		value = "2"
	}

	isMap := slices.Contains([]string{"otherIds", "mask", "bound", "aliases", "former", "begun"}, name)
	for depth := strings.Count(path[0], "[]"); depth > 0; depth-- {
		if isMap && depth == 1 {
			value = `{"7":` + value + `}`
		} else {
			value = "[" + value + "]"
		}
	}
	return fmt.Sprintf("{%q:%s}", name, value)
}

func TestCheckpointOfFormatOneGoesOnSendingItsColumnsAndHoldsLaterOnes(t *testing.T) {
	cp, rewritten := rewrite(t, checkpoint.Records{
		"position": []byte(`{"version":1,"lsn":1}`),
		"setup":    []byte(`{}`),
		"table/users": []byte(`{"oid":1,"choice":{"exclude":["ssn"]},
			"columns":[{"id":1,"name":"id"},{"id":2,"name":"ssn"},{"id":5,"name":"added"}]}`),
	})
	users := *cp.Table("users")
	users.Columns = append(slices.Clone(users.Columns), source.Column{ID: 6, Name: "later"})
	version := gjson.GetBytes(rewritten["position"], "version").Int()
	sent, held := users.Sent(users.Columns), users.HeldColumns()
	if version != 2 || len(sent) != 2 || !slices.Equal(held, []string{"later"}) {
		t.Errorf("format %d sends %v and holds %v", version, sent, held)
	}
}
