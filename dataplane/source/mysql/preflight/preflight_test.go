package preflight

import (
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

func TestWildcardSelectsNoShadowTable(t *testing.T) {
	spec := connectors.Spec{
		Source:        connectors.Source{URL: "mysql://app@db.example.com/shop"},
		Tables:        []connectors.TableEntry{{Name: "shop.*"}, {Name: "_mine_old"}},
		ExcludeTables: []string{"secrets"},
	}
	for want, names := range map[bool]string{
		true:  "t t_old t_new _t _new _t_newer _mine_old",
		false: "secrets _t_gho _t_ghc _t_del _t_20270104120000_del _t_new _t_old ___t_new __t_old",
	} {
		for name := range strings.FieldsSeq(names) {
			table := connectors.TableName{Schema: "shop", Name: name}
			elsewhere := connectors.TableName{Schema: "other", Name: name}
			got := Selected(spec, []connectors.TableName{table, elsewhere})
			if slices.Contains(got, table) != want || slices.Contains(got, elsewhere) {
				t.Errorf("for %s, got %v", name, got)
			}
		}
	}
}

func TestFixIsInTheProvidersOwnTerms(t *testing.T) {
	for want, p := range map[string]provider{
		"binlog_row_image to FULL in the parameter group": providerAt("shop.cluster-c1.eu-west-1.RDS.amazonaws.com"),
		"(for Aurora, the cluster's)":                     providerWith(mydb.Settings{"basedir": "/rdsdbbin/mysql/"}),
		"database flag binlog_row_image to FULL":          providerWith(mydb.Settings{"version": "8.0.41-google"}),
		"server parameter binlog_row_image to FULL":       providerAt("shop.mysql.database.azure.com"),
		"SET PERSIST binlog_row_image = 'FULL';":          providerAt("rds.amazonaws.com.example.com"),
	} {
		got := p.requirementFix(mydb.Server{}, mydb.Requirement{Name: "binlog_row_image", Value: "FULL"}, "MINIMAL")
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestVersionMustBeRecentEnough(t *testing.T) {
	for server, want := range map[mydb.Server]bool{
		{Major: 5, Minor: 7}:                    false,
		{Major: 8}:                              true,
		{IsMariaDB: true, Major: 10, Minor: 6}:  false,
		{IsMariaDB: true, Major: 10, Minor: 11}: true,
		{IsMariaDB: true, Major: 11}:            true,
	} {
		p := &preflight{conn: &mydb.Conn{Server: server}}
		if p.checkVersion() != want || p.Found.Checks.Report().OK != want {
			t.Errorf("%s: %s", server, p.Found.Checks)
		}
	}
}
