package controlplane

import (
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
)

func TestOneConnectorsTroubleStopsNoOthersStatusReports(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	spec := harness.SpecFor(p.Source.URL, "t")
	spec.Name = "troubled"
	p.Tenant.CreateConnector(spec).Await(connectors.Streaming)
	awaitReports := func() {
		for range 2 {
			now := harness.Query[string](p.Site.Control, `SELECT now()::text`)
			p.Site.Control.Await(`SELECT reported_at > $1::text::timestamptz FROM connector_details WHERE name = $2`, now,
				p.Name)
		}
	}

	lock := p.Site.Control.Begin(`SELECT FROM connectors WHERE name = 'troubled' FOR NO KEY UPDATE`)
	p.Worker.AwaitLog(t, "status not saved")
	awaitReports()
	harness.Check(t, lock.Rollback(t.Context()))

	p.RestartWorker(func() {
		p.Site.Control.Exec(`UPDATE resolved_specs SET body = '[]' FROM connectors c
			WHERE c.id = connector_id AND c.name = 'troubled'`)
	})
	awaitReports()
}
