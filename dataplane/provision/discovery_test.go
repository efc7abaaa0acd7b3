package provision

import (
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

func namesOf(tables []source.SelectedTable) (names []string) {
	for _, table := range tables {
		names = append(names, table.Name.Name)
	}
	return names
}

// discoveryWithRoom lets a connector have so many tables.
func discoveryWithRoom(most int, routes ...connectors.Route) Discovery {
	failures := func(candidate source.Findings, _ []connectors.Route) (checks connectors.Checks) {
		if len(candidate.Tables) > most {
			checks.Fail("limits", "", "No room.")
		}
		return checks
	}
	return Discovery{Spec: specOf("public.*"), Routes: routes, Failures: failures}
}

func TestDiscoveryAddsWhatFitsAndSkipsTheRest(t *testing.T) {
	found := source.Findings{Tables: []source.SelectedTable{keyed("1", "a"), keyed("2", "b"), keyed("3", "c")}}
	got := discoveryWithRoom(2, routeOf("1", "a")).Run(found)
	requireEqual(t, []string{"b"}, namesOf(got.Added))
	requireEqual(t, []string{"b", "a"}, namesOf(got.Findings.Tables))
	if !got.Changed || len(got.Findings.Skipped) != 1 || got.Findings.Skipped[0].Table != "public.c" {
		t.Errorf("got %+v", got)
	}
}

func TestDiscoveryLeavesAStreamedTableItsRulesUnderANewName(t *testing.T) {
	route := routeOf("1", "a")
	route.Choice.Exclude = []string{"secret"}
	got := discoveryWithRoom(9, route).Run(source.Findings{Tables: []source.SelectedTable{keyed("1", "renamed")}})
	requireEqual(t, false, got.Changed)
	requireEqual(t, []string{"secret"}, got.Findings.Tables[0].Entry.Exclude)
}

func TestDiscoveryReplacesATableThatWasMadeAgain(t *testing.T) {
	got := discoveryWithRoom(9, routeOf("1", "a")).Run(source.Findings{Tables: []source.SelectedTable{keyed("2", "a")}})
	if !got.Changed || len(got.Findings.Tables) != 1 || got.Findings.Tables[0].ID != "2" {
		t.Errorf("got %+v", got)
	}
}

func TestDroppedTableIsForgottenOnlyOnRequestAndIfNotListedByName(t *testing.T) {
	d := discoveryWithRoom(9, routeOf("1", "a"), routeOf("2", "gone"), routeOf("3", "listed"))
	d.Spec = specOf("public.*", "public.listed")
	d.Statuses = []connectors.TableStatus{
		{Topic: "shop.public.gone", Dropped: true}, {Topic: "shop.public.listed", Dropped: true},
	}
	found := source.Findings{Tables: []source.SelectedTable{keyed("1", "a")}}
	requireEqual(t, false, d.Run(found).Changed)

	d.ForgetDropped = true
	got := d.Run(found)
	requireEqual(t, true, got.Changed)
	requireEqual(t, []string{"a", "listed"}, topicsOf(got.Routes))
}

func TestSignalTableChangesOnlyAfterACleanPreflight(t *testing.T) {
	d := discoveryWithRoom(9, routeOf("1", "a"))
	d.SignalTable = "7"
	found := source.Findings{Tables: []source.SelectedTable{keyed("1", "a")}, SignalTable: "8"}
	requireEqual(t, "8", d.Run(found).Findings.SignalTable)
	found.Checks.Fail("rights", "", "No.")
	requireEqual(t, "7", d.Run(found).Findings.SignalTable)
}
