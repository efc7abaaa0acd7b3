package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

// BenchmarkHealing has one migration rewrite a table in each of 300 schemas, and times another tenant's verification
// before and meanwhile.
func BenchmarkHealing(b *testing.B) {
	const schemas, verifications = 300, 3
	site := harness.NewReleaseSite(b)
	site.StartWorker()
	start := func(suffix string, source *harness.Source, tables string) *harness.Pipeline {
		p := &harness.Pipeline{Site: site, Source: source}
		p.Connector = site.Onboard(suffix,
			tenants.Overrides{MaxPartitions: new(2 * schemas)}).CreateConnector(harness.SpecFor(source.URL, tables))
		p.Await(connectors.Streaming)
		return p
	}
	migrated := start("a", harness.NewSource(b, harness.InEverySchema(schemas,
		`CREATE SCHEMA @; CREATE TABLE @.t (id int PRIMARY KEY, n int);
			INSERT INTO @.t SELECT g, g % 10 FROM generate_series(1, 2000) g`)), "*.t")
	neighbour := start("b", harness.NewSource(b,
		harness.SimpleTable+`; INSERT INTO t SELECT g, md5(g::text) FROM generate_series(1, 1000000) g`), "t")
	timeVerification := func() time.Duration {
		var times []time.Duration
		for range verifications {
			began := time.Now()
			neighbour.RequireVerified()
			times = append(times, time.Since(began))
		}
		return slices.Sorted(slices.Values(times))[verifications/2]
	}
	isChecking := func(s connectors.Status) bool {
		return slices.ContainsFunc(s.Topics, func(t connectors.Topic) bool { return t.State == connectors.Checking })
	}

	alone := timeVerification()
	for i := range schemas {
		migrated.Source.Exec(fmt.Sprintf(`ALTER TABLE s%d.t ALTER n TYPE bigint USING n + n / 9`, i))
	}
	began := time.Now()
	migrated.AwaitStatus(isChecking)
	beside := timeVerification()
	if !isChecking(migrated.Status()) {
		b.Fatal("the healing ended before the verifications did")
	}
	for len(migrated.Tenant.Activity(tenants.TableChecked)) == 0 && time.Since(began) < 5*harness.WaitLimit {
		time.Sleep(250 * time.Millisecond)
	}
	healed := time.Since(began)
	migrated.Tenant.RequireActivity(tenants.TableChecked, "300 tables were compared")
	migrated.Tenant.RequireActivity(tenants.TableChecked, "60,000 rows sent again")
	migrated.Tenant.RequireActivity(tenants.ConnectorGap)

	b.ReportMetric(float64(len(migrated.Tenant.Activity(tenants.SchemaChanged))), "schema-entries")
	b.ReportMetric(healed.Seconds(), "healing-s")
	b.ReportMetric(alone.Seconds(), "alone-s")
	b.ReportMetric(beside.Seconds()/alone.Seconds(), "beside/alone")
}

// BenchmarkRepair times the healing of a million rows against their first copy: after a rewrite that changes no value,
// and after one that changes all.
func BenchmarkRepair(b *testing.B) {
	s := harness.NewStandalone(b, harness.NewSource(b, `CREATE TABLE t (id int PRIMARY KEY, n int, v text);
		INSERT INTO t SELECT g, g, md5(g::text) FROM generate_series(1, 1000000) g`), harness.WithPartitions(3))
	timeRun := func(sql string) float64 {
		s.Source.Exec(sql)
		began := time.Now()
		s.CatchUp()
		return time.Since(began).Seconds()
	}
	copied := timeRun(`SELECT`)
	b.ReportMetric(copied, "copy-s")
	b.ReportMetric(timeRun(`ALTER TABLE t ALTER n TYPE bigint`)/copied, "equal/copy")
	b.ReportMetric(timeRun(`ALTER TABLE t ALTER n TYPE int USING n + 1`)/copied, "all-differ/copy")
	b.ReportMetric(timeRun(`TRUNCATE t`)/copied, "truncate/copy")
}
