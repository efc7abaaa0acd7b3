package harness

import (
	"fmt"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
)

// ReleasePipeline has a worker without the race detector, which would multiply its memory and time.
func ReleasePipeline(tb testing.TB, schema string, settings ...string) *Pipeline {
	tb.Helper()
	p := &Pipeline{Site: NewReleaseSite(tb), Source: NewSource(tb, schema, append(settings, "max_wal_size=8GB")...)}
	p.Worker = p.Site.StartWorker()
	p.Connector = p.Site.NewTenant().CreateConnector(SpecFor(p.Source.URL, "t"))
	p.Await(connectors.Streaming)
	return p
}

func (p *Pipeline) Deliver(id int) {
	p.Source.Exec(fmt.Sprintf(`INSERT INTO t VALUES (%d)`, id))
	p.Source.AwaitConfirmed(p.Slot)
}
