package placement

import (
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/store"
)

func excluding(column string) connectors.Choice { return connectors.Choice{Exclude: []string{column}} }

// unnumbered returns the table users as a source without lasting column numbers has it, and a spec that lists it.
func unnumbered(choice connectors.Choice, columns ...string) (connectors.Spec, source.SelectedTable) {
	users := table("public.users", "users")
	users.Entry = connectors.TableEntry{Name: "public.users", Choice: choice}
	users.Columns = map[string]int16{}
	for _, column := range columns {
		users.Columns[column] = 0
	}
	spec := shopSpec()
	spec.Source.URL = "mysql://cdc@db"
	spec.Tables = []connectors.TableEntry{users.Entry}
	return spec, users
}

// usersWithoutCard returns the row of users from when it had a column card, which was excluded.
func usersWithoutCard(owner connectors.ID) store.Topic {
	_, users := unnumbered(excluding("card"), "id", "name", "card")
	row := topicOf(owner, users.ID, "users")
	row.Choice = users.Entry.Choice
	row.Binding = new(users.Binding())
	return row
}

func TestOldSpecFollowsReportedRenamesOfAColumnWithoutANumber(t *testing.T) {
	row := usersWithoutCard(ownID)
	for _, step := range []struct {
		reported map[string]string
		column   string
	}{
		{map[string]string{"card": "pan"}, "pan"},
		{nil, "pan"}, // The pipeline runs the corrected spec, and has nothing more to report.
		{map[string]string{"pan": "number"}, "number"},
	} {
		inv := inventoryOf(row)
		status := connectors.TableStatus{Topic: row.Name, RenamedColumns: step.reported}
		inv.Connectors = []store.TenantConnectorsRow{{ID: ownID, Tables: []connectors.TableStatus{status}}}
		spec, users := unnumbered(excluding("card"), "id", "name", step.column)
		completed, _ := place(inv, spec, finding(users)).KeepRules(spec, spec)
		if got := completed.Tables[0].Choice; !got.Equal(excluding(step.column)) {
			t.Fatalf("with the column %s, the table is sent %s", step.column, got.Describe())
		}

		spec, users = unnumbered(completed.Tables[0].Choice, "id", "name", step.column)
		saved := place(inv, spec, finding(users))
		if tightened := saved.Tightened(); tightened != nil {
			t.Errorf("the rename counts as a new rule for %v", tightened)
		}
		row.Choice = saved.topics[0].Choice
		row.Binding = saved.topics[0].Binding
	}
}

func TestKeptRuleIsNotLostToARenameThatNobodyHasSeen(t *testing.T) {
	for name, c := range map[string]struct {
		choice  connectors.Choice
		columns []string
		failure string
	}{
		"it may have been renamed": {connectors.Choice{}, []string{"id", "name", "pan"}, "without card"},
		"the new column is hidden": {excluding("pan"), []string{"id", "name", "pan"}, ""},
		"it was dropped":           {connectors.Choice{}, []string{"id", "name"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			spec, users := unnumbered(c.choice, c.columns...)
			requireFailure(t, place(inventoryOf(usersWithoutCard("")), spec, finding(users)), c.failure)
		})
	}
}
