package harness

import (
	"fmt"
	"testing"

	"github.com/headgate-cdc/headgate/tenants"

	"github.com/headgate-cdc/headgate/connectors"
)

// Pipeline is the usual starting point: one worker streams one source's tables.
type Pipeline struct {
	*Connector
	Site   *Site
	Source *Source
	Worker *Process
}

// NewPipeline captures every table that schema makes in public. edit may change the spec.
func NewPipeline(tb testing.TB, schema string, edit ...func(*connectors.Spec)) *Pipeline {
	tb.Helper()
	return NewLimitedPipeline(tb, tenants.Overrides{}, schema, edit...)
}

// NewLimitedPipeline is NewPipeline for a tenant with limits of its own.
func NewLimitedPipeline(
	tb testing.TB, limits tenants.Overrides, schema string, edit ...func(*connectors.Spec),
) *Pipeline {
	tb.Helper()
	return NewPipelineFrom(NewSource(tb, schema), limits, edit...)
}

// NewPipelineFrom is NewLimitedPipeline for a source that the test has made.
func NewPipelineFrom(source *Source, limits tenants.Overrides, edit ...func(*connectors.Spec)) *Pipeline {
	source.TB.Helper()
	p := &Pipeline{Site: NewSite(source.TB), Source: source}
	p.Worker = p.Site.StartWorker()
	spec := edited(SpecFor(p.Source.URL, "public.*"), edit)
	p.Connector = p.Site.Onboard("", limits).CreateConnector(spec)
	p.Await(connectors.Streaming)
	// That state comes with the end of the first snapshot, a moment before the stream is open.
	source.Await(`SELECT active FROM pg_replication_slots WHERE slot_name = $1`, p.Slot)
	return p
}

// ReleasePipeline is NewPipeline for the table t without the race detector, which would multiply memory and time.
func ReleasePipeline(tb testing.TB, schema string, settings ...string) *Pipeline {
	tb.Helper()
	p := &Pipeline{Site: NewReleaseSite(tb), Source: NewSource(tb, schema, append(settings, "max_wal_size=8GB")...)}
	p.Worker = p.Site.StartWorker()
	p.Connector = p.Site.NewTenant().CreateConnector(SpecFor(p.Source.URL, "t"))
	p.Await(connectors.Streaming)
	return p
}

// RestartWorker stops the worker in good order, runs meanwhile, and starts another.
func (p *Pipeline) RestartWorker(meanwhile func()) {
	p.Worker.Terminate()
	meanwhile()
	p.Worker = p.Site.StartWorker()
}

// Deliver inserts a row into t, and waits until it is in Kafka.
func (p *Pipeline) Deliver(id int) {
	p.Source.Exec(fmt.Sprintf(`INSERT INTO t VALUES (%d)`, id))
	p.Source.AwaitConfirmed(p.Slot)
}

// SettledRecords returns a table's records once all that the source has committed is in Kafka.
func (p *Pipeline) SettledRecords(table string) []Record {
	p.TB.Helper()
	p.Source.AwaitConfirmed(p.Slot)
	return p.Records(table)
}
