package controlplane

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestMySQLConnectorHasNoSlotAndIsWarnedBeforeItsLogExpires(t *testing.T) {
	t.Parallel()
	source := harness.NewMySQL(t, harness.MariaDB,
		"CREATE TABLE Users (id int PRIMARY KEY, ssn text); INSERT INTO Users VALUES (1, 'secret-1')",
		"--binlog-expire-logs-seconds=864000")
	hideSSN := func(spec *connectors.Spec) {
		spec.Tables = []connectors.TableEntry{{Name: "Users", Choice: connectors.Choice{Exclude: []string{"ssn"}}}}
	}
	p := harness.NewMySQLPipeline(source, hideSSN)

	// The old spec can be sent again after the hidden column is renamed.
	source.Exec("ALTER TABLE Users RENAME COLUMN ssn TO tax; INSERT INTO Users VALUES (2, 'secret-2')")
	p.AwaitEntry("Users (without tax)")
	p.Edit(func(spec *connectors.Spec) {
		hideSSN(spec)
		spec.OnDrop = connectors.KeepOnDrop
	})
	source.Exec("INSERT INTO Users VALUES (3, 'secret-3')")
	p.RequireVerified()
	records := p.RecordsOf(p.Prefix + ".shop.Users")
	if len(records) < 3 {
		t.Errorf("the records are %s", harness.Summarize(records))
	}
	for _, record := range records {
		if strings.Contains(record.Value, "secret") {
			t.Errorf("the hidden column was sent: %s", record.Value)
		}
	}

	p.Site.RunWorkflows(harness.SweepSchedule)
	p.Pause()
	status := p.Read().Status
	shown := harness.Must(json.Marshal(status))(t)
	if status.Retention == nil || status.Retention.Percent() > 0 || regexp.MustCompile(`slot|WAL`).Match(shown) {
		t.Fatalf("the status is %s", shown)
	}

	// Each sweep is repeated, to show that a warning is given once.
	for i, behind := range []string{"6 days", "9 days"} {
		p.Site.Control.Exec(`UPDATE connector_status SET current_as_of = now() - interval '` + behind + `'`)
		p.Site.RunWorkflows(harness.SweepSchedule)
		p.Site.RunWorkflows(harness.SweepSchedule)
		if warnings := p.Tenant.Activity(tenants.LogExpiring); len(warnings) != i+1 {
			t.Fatalf("at %s behind, the warnings are %+v", behind, warnings)
		}
	}
	if left := p.Read().Status.Retention.SecondsLeft; left > 86400 || left < 86000 {
		t.Errorf("%d seconds are left", left)
	}

	// The source is idle, and the connector must not count as behind for that.
	p.Resume()
	p.AwaitStatus(func(s connectors.Status) bool { return s.Retention != nil && s.Retention.Percent() == 0 })

	// Nothing is on the source, so the connector can be deleted without it.
	source.Kill()
	p.Delete()
	p.AwaitGone()
}
