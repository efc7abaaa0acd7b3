package main

import (
	"strings"
	"testing"
)

func TestImportWritesAVariableInPlaceOfThePassword(t *testing.T) {
	const config = `name=shop
connector.class=io.debezium.connector.postgresql.PostgresConnector
topic.prefix=acme
database.hostname=db.example.com
database.user=cdc
database.password=hunter2
database.dbname=shop
slot.name=shop_slot`
	var spec, report strings.Builder
	cmd := importCommand()
	cmd.SetArgs([]string{"-f", "-"})
	cmd.SetIn(strings.NewReader(config))
	cmd.SetOut(&spec)
	cmd.SetErr(&report)
	check(t, cmd.Execute())

	if !strings.Contains(spec.String(), "cdc:${SOURCE_PASSWORD}@") || !strings.Contains(spec.String(), "shop_slot") {
		t.Errorf("the spec is:\n%s", spec.String())
	}
	if strings.Contains(spec.String()+report.String(), "hunter2") {
		t.Error("the password was written")
	}
	if !strings.Contains(report.String(), "set SOURCE_PASSWORD") {
		t.Errorf("the report is:\n%s", report.String())
	}
}
