package controlplane

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

// These tests bound times only from below, which no slow machine can break.

// largeRow keeps 600 KiB however it is compressed, and is within the default maxRecordBytes.
const largeRow = `SELECT string_agg(encode(sha512(part::text::bytea), 'base64'), '') FROM generate_series(1, 9600) part`

func TestSlowWriteRateOnlySlowsAStream(t *testing.T) {
	t.Parallel()
	const rate = 32 * tenants.KiB
	p := harness.NewLimitedPipeline(t, tenants.Overrides{WriteBytesPerSecond: new(rate)}, harness.SimpleTable)
	// Paying for this row takes longer than the pipeline waits for a stalled Kafka.
	p.Source.Exec(`INSERT INTO t VALUES (1, (` + largeRow + `))`)
	writeNoise(p.Source.Database, "t", 2, 100)
	p.Await(connectors.Streaming, "writeBytesPerSecond")
	p.Source.AwaitConfirmed(p.Slot)
	var written []time.Time
	p.Tenant.Scan(p.Topic("t"), func(r *kgo.Record) { written = append(written, r.Timestamp) })
	// A second's worth is saved up, and the last commit is paid for afterwards.
	took := written[len(written)-1].Sub(written[0])
	least := time.Duration((699*tenants.KiB-2*rate)/rate) * time.Second
	if took < least {
		t.Errorf("writing took %s, and the rate allows no less than %s", took, least)
	}

	// At the old rate this would take a quarter of an hour.
	writeNoise(p.Source.Database, "t", 101, 30_000)
	p.Tenant.SetLimits(tenants.Overrides{WriteBytesPerSecond: new(tenants.GiB)})
	p.Source.AwaitConfirmed(p.Slot)
	p.RequireKeys("t", 1, 30_000)
	p.Worker.RequireUninterrupted(t)
	if strings.Count(p.Worker.Log(), "stream started") != 1 {
		t.Error("the new limit restarted the stream")
	}
}

func TestSlowedStreamDoesNotHoldUpItsSourcesShutdown(t *testing.T) {
	t.Parallel()
	p := harness.NewLimitedPipeline(t, tenants.Overrides{WriteBytesPerSecond: new(16 * tenants.KiB)}, harness.SimpleTable)
	writeNoise(p.Source.Database, "t", 1, 20_000)
	p.Await(connectors.Streaming, "writeBytesPerSecond")
	p.Source.RequireCleanShutdown()
	p.Tenant.SetLimits(tenants.Overrides{WriteBytesPerSecond: new(tenants.GiB)})
	p.Source.Start()
	p.Source.AwaitConfirmed(p.Slot)
	p.RequireKeys("t", 1, 20_000)
}

func TestReaderIsSlowedByItsQuotaAndNeverStuck(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	p.Source.Exec(`INSERT INTO t VALUES (1, (` + largeRow + `))`)
	writeNoise(p.Source.Database, "t", 2, 2400)
	p.Source.AwaitConfirmed(p.Slot)

	// The lowest rate is raised to what lets the largest batch through, which is under 128 KiB a second.
	p.Tenant.SetLimits(tenants.Overrides{ReadBytesPerSecond: new(16 * tenants.KiB)})
	const quotaWindow = 11 * time.Second
	began := time.Now()
	p.RequireKeys("t", 1, 2400)
	took, least := time.Since(began), 3000/128*time.Second-quotaWindow
	t.Logf("reading 3 MiB took %s", took)
	if took < least {
		t.Errorf("the quota allows no less than %s", least)
	}
}
