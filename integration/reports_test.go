package integration

import (
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
)

func TestOneConnectorsTroubleStopsNoOthersStatusReports(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	spec := specFor(p.source.url, "t")
	spec.Name = "troubled"
	p.tenant.connect(spec).await(connectors.Streaming)
	awaitReports := func() {
		for range 2 {
			now := query[string](p.site.control, `SELECT now()::text`)
			p.site.control.await(`SELECT reported_at > $1::text::timestamptz FROM connectors WHERE name = $2`, now, p.name)
		}
	}

	lock := p.site.control.begin(`SELECT FROM connectors WHERE name = 'troubled' FOR NO KEY UPDATE`)
	p.worker.awaitLog(t, "status not saved")
	awaitReports()
	check(t, lock.Rollback(t.Context()))

	p.restartWorker(func() {
		p.site.control.exec(`UPDATE layouts SET layout = '[]' FROM connectors c WHERE c.id = connector_id AND c.name = 'troubled'`)
	})
	awaitReports()
}
