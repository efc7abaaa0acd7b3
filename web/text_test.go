package web

import (
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
)

func TestFieldsAndChangesAreShownInWords(t *testing.T) {
	for field, want := range map[string]string{
		"groupPrefixes[0]": "Group prefixes, entry 1",
		"tables[2].where":  "Tables, entry 3, row filter",
		"source.url":       "Connection string",
	} {
		if got := fieldLabel(field); got != want {
			t.Errorf("%s reads %q", field, got)
		}
	}
	changed := connectors.Spec{
		Tables:     []connectors.TableEntry{{Name: "t", Choice: connectors.Choice{Where: "id > 2"}}},
		Transforms: []connectors.Transform{{Filter: &connectors.Filter{Condition: "value.id > 2"}}},
	}
	const want = "transforms: none → filter (condition: value.id > 2)\ntables: with public.t (rows where id > 2)"
	if got := strings.Join(changed.ChangesFrom(connectors.Spec{}), "\n"); got != want {
		t.Errorf("the changes read:\n%s", got)
	}
}
