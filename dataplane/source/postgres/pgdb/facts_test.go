package pgdb

import (
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
)

func TestIdentityMustLetTheApplicationWriteAndTellRowsApart(t *testing.T) {
	id := []string{"id"}
	total := []string{"total"}
	all := []string{"id", "total"}
	wholeWithGenerated := TableFacts{Identity: IdentityFull, Columns: all, Generated: total}
	for name, c := range map[string]struct {
		table   TableFacts
		version int
		fault   string
	}{
		"primary key":         {TableFacts{Identity: identityDefault, PrimaryKey: id}, 17, ""},
		"index":               {TableFacts{Identity: identityIndex, indexKey: id}, 17, ""},
		"no key":              {TableFacts{Identity: identityDefault}, 17, "REPLICA IDENTITY FULL"},
		"deferrable key":      {TableFacts{Identity: identityDefault, deferrableKey: true}, 17, "DEFERRABLE"},
		"identity nothing":    {TableFacts{Identity: "n", PrimaryKey: id}, 17, "REPLICA IDENTITY DEFAULT"},
		"another index":       {TableFacts{Identity: identityIndex, PrimaryKey: id, indexKey: total}, 17, "not its primary"},
		"partitioned, no key": {TableFacts{Identity: IdentityFull, Columns: all, Partitioned: true}, 17, "ADD PRIMARY KEY"},
		"generated key":       {TableFacts{Identity: identityDefault, PrimaryKey: id, Generated: id}, 17, "generated"},
		"generated before 18": {wholeWithGenerated, 17, ""},
		"generated from 18":   {wholeWithGenerated, 18, "generated column total"},
		"unfit partition":     {TableFacts{Identity: identityDefault, PrimaryKey: id, unfitPartitions: id}, 17, "partition"},
	} {
		var checks connectors.Checks
		c.table.CheckIdentity(&checks, c.version)
		got := checks.Failed().String()
		if (got == "") != (c.fault == "") || !strings.Contains(got, c.fault) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestFilterMayUseOnlyLoggedColumns(t *testing.T) {
	for partitioned, fails := range map[bool]bool{false: false, true: true} {
		table := TableFacts{Identity: IdentityFull, PrimaryKey: []string{"id"}, Columns: []string{"id", "status"}}
		table.Partitioned = partitioned
		var checks connectors.Checks
		table.CheckFilter(&checks, Filter{Columns: []string{"status"}})
		if (len(checks.Failed()) > 0) != fails {
			t.Errorf("with partitioned %t: got %v", partitioned, checks)
		}
	}
}
