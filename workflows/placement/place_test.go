package placement

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const ownID = connectors.ID("own")

func tableName(name string) connectors.TableName {
	return connectors.TableName{Schema: "public", Name: name}
}

func table(id connectors.TableID, name string) source.SelectedTable {
	return source.SelectedTable{
		ID: id, Name: tableName(name), Keyed: true,
		Entry:   connectors.TableEntry{Name: "public.*"},
		Columns: map[string]int16{"id": 1, "card": 2},
	}
}

// topicOf returns the row of a table's topic. It is a kept one if owner is empty.
func topicOf(owner connectors.ID, id connectors.TableID, name string) store.Topic {
	topic := store.Topic{
		Name: "acme.shop.public." + name, Kind: store.TableTopic, Partitions: 1, ConnectorName: "shop", Used: true,
		TableID: id, TableSchema: "public", TableName: name,
	}
	if owner != "" {
		topic.ConnectorID = &owner
	}
	return topic
}

func inventoryOf(topics ...store.Topic) Inventory {
	return Inventory{Tenant: store.Tenant{Name: "acme"}, Topics: topics}
}

func shopSpec() connectors.Spec {
	spec := connectors.Spec{Name: "shop", Tables: []connectors.TableEntry{{Name: "public.*"}}}
	spec.Topics.Partitions = 1
	return spec.WithDefaults()
}

func place(inv Inventory, spec connectors.Spec, found source.Findings) Placement {
	naming := connectors.Naming{Namespace: inv.Tenant.Namespace(), Spec: spec}
	router := provision.Router{Naming: naming, Routes: store.Routes(inv.TopicsOf(ownID)), Strict: true}
	return inv.Place(ownID, router, found)
}

func finding(tables ...source.SelectedTable) source.Findings {
	return source.Findings{Reached: true, Tables: tables}
}

// requireFailure requires that no check fails if text is empty.
func requireFailure(t *testing.T, p Placement, text string) {
	t.Helper()
	failed := p.Checks.Failed()
	if (len(failed) > 0) != (text != "") || !strings.Contains(failed.String(), text) {
		t.Errorf("want %q, got %q", text, failed)
	}
}

func TestKeptTopicIsUsedAgainButAnothersIsNot(t *testing.T) {
	for owner, same := range map[connectors.ID]bool{"": true, ownID: true, "other": false} {
		p := place(inventoryOf(topicOf(owner, "1", "a")), shopSpec(), finding(table("1", "a")))
		requireFailure(t, p, "")
		if got := p.topics[0].Name; (got == "acme.shop.public.a") != same {
			t.Errorf("the owner is %q, and the table goes to %s", owner, got)
		}
	}
}

func TestKeptTopicWithOtherSettingsIsRefusedAndNothingIsSaved(t *testing.T) {
	kept := topicOf("", "1", "a")
	kept.Partitions = 4
	p := place(inventoryOf(kept), shopSpec(), finding(table("1", "a")))
	requireFailure(t, p, "exists, with 4 partitions")
	if _, refused := errors.AsType[*RefusedError](p.Save(t.Context(), nil)); !refused {
		t.Error("it was not refused")
	}
}

func TestOnlyAddedPartitionsCountAgainstTheLimit(t *testing.T) {
	full := topicOf("other", "9", "z")
	full.Partitions = int32(tenants.DefaultLimits().MaxPartitions)
	inv := inventoryOf(full, topicOf(ownID, "1", "a"))
	requireFailure(t, place(inv, shopSpec(), finding(table("1", "a"))), "")
	requireFailure(t, place(inv, shopSpec(), finding(table("1", "a"), table("2", "b"))), "needs 1 more partitions")
}

func TestFirstSnapshotMustFitTheStorageThatIsLeft(t *testing.T) {
	used := topicOf("other", "9", "z")
	used.Bytes = tenants.DefaultLimits().StorageBytes - 100
	found := finding(table("1", "a"))
	found.Snapshot = source.Estimate{Rows: 1, Bytes: 100}
	requireFailure(t, place(inventoryOf(used), shopSpec(), found), "")
	found.Snapshot.Bytes++
	requireFailure(t, place(inventoryOf(used), shopSpec(), found), "raise storageBytes")
}

func TestTableThatReturnsToItsKeptTopicGetsItsRulesBackUnderTheirPresentNames(t *testing.T) {
	kept := topicOf("", "1", "a")
	kept.Choice.Exclude = []string{"pan"}
	kept.Binding = &connectors.Binding{Table: tableName("a"), Columns: map[string]int16{"id": 1, "pan": 2}}
	p := place(inventoryOf(kept), shopSpec(), finding(table("1", "a")))
	requireFailure(t, p, "public.a")

	spec, notes := p.KeepRules(shopSpec(), connectors.Spec{})
	entry, _ := spec.EntryFor(tableName("a"))
	if !slices.Equal(entry.Exclude, []string{"card"}) || len(notes) != 1 {
		t.Errorf("the entry is %+v, with the notes %s", entry, notes)
	}
}

func TestPlanTellsWhatBecomesOfEachTable(t *testing.T) {
	topics := []store.Topic{topicOf(ownID, "1", "same"), topicOf(ownID, "2", "removed")}
	p := place(inventoryOf(topics...), shopSpec(), finding(table("1", "same"), table("3", "added")))
	var got []string
	for _, planned := range p.Plan(shopSpec(), topics).Tables {
		got = append(got, fmt.Sprint(planned.Table, " ", planned.Action))
	}
	want := []string{
		fmt.Sprint("public.same ", connectors.WillKeep),
		fmt.Sprint("public.added ", connectors.WillCopy),
		fmt.Sprint("public.removed ", connectors.WillRemove),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if !p.Disturbs(topics) || p.Disturbs(topics[:1]) {
		t.Error("only the removal disturbs the stream")
	}
}

func TestSlotOfAnotherConnectorIsNotTakenOver(t *testing.T) {
	spec := shopSpec()
	spec.Source = connectors.Source{URL: "postgres://cdc@db.example.com/shop", Slot: "debezium"}
	reader, err := json.Marshal(spec.Source)
	if err != nil {
		t.Fatal(err)
	}
	inv := inventoryOf()
	inv.Connectors = []store.TenantConnectorsRow{{ID: "other", Name: "first", Source: reader}}
	requireFailure(t, place(inv, spec, finding(table("1", "a"))), "is the connector first's")
	inv.Connectors[0].Epoch = 1
	requireFailure(t, place(inv, spec, finding(table("1", "a"))), "")
}

func TestWantedTopicsAreGivenAsFarAsNamesAndPartitionsAllow(t *testing.T) {
	nearlyFull := topicOf("other", "9", "z")
	nearlyFull.Partitions = int32(tenants.DefaultLimits().MaxPartitions) - 1
	inv := inventoryOf(nearlyFull)
	var c store.Connector
	c.ID = ownID
	c.Spec = shopSpec()
	c.WantedTopics = []string{"acme.foreign", "acme.a.b", "acme.a_b", "elsewhere.x", "acme.extra"}
	topics, refusal := inv.placeWanted(c, ClusterTopics{Names: []string{"acme.foreign"}})
	if len(topics) != 1 || topics[0].Name != "acme.a.b" || topics[0].Kind != store.RoutedTopic {
		t.Errorf("got %+v", topics)
	}
	if !refusal.Full || !slices.Equal(refusal.Taken, []string{"acme.foreign", "acme.a_b", "elsewhere.x"}) {
		t.Errorf("got %+v", refusal)
	}
}
