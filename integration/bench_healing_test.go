package integration

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// BenchmarkHealing has one migration rewrite a table in each of 300 schemas, and times another tenant's verification before and meanwhile.
func BenchmarkHealing(b *testing.B) {
	const schemas, verifications = 300, 3
	site := newReleaseSite(b)
	site.startWorker()
	start := func(suffix string, source *sourceServer, tables string) *pipeline {
		p := &pipeline{site: site, source: source}
		p.connector = site.onboard(suffix, tenants.Overrides{MaxPartitions: new(2 * schemas)}).connect(specFor(source.url, tables))
		p.await(connectors.Streaming)
		return p
	}
	migrated := start("a", newSource(b, inEverySchema(schemas,
		`CREATE SCHEMA @; CREATE TABLE @.t (id int PRIMARY KEY, n int); INSERT INTO @.t SELECT g, g % 10 FROM generate_series(1, 2000) g`)), "*.t")
	neighbour := start("b", newSource(b, simpleTable+`; INSERT INTO t SELECT g, md5(g::text) FROM generate_series(1, 1000000) g`), "t")
	timeVerification := func() time.Duration {
		var times []time.Duration
		for range verifications {
			began := time.Now()
			neighbour.requireVerified()
			times = append(times, time.Since(began))
		}
		return slices.Sorted(slices.Values(times))[verifications/2]
	}
	isChecking := func(s connectors.Status) bool {
		return slices.ContainsFunc(s.Topics, func(t connectors.Topic) bool { return t.State == connectors.Checking })
	}

	alone := timeVerification()
	for i := range schemas {
		migrated.source.exec(fmt.Sprintf(`ALTER TABLE s%d.t ALTER n TYPE bigint USING n + n / 9`, i))
	}
	began := time.Now()
	migrated.awaitStatus(isChecking)
	beside := timeVerification()
	if !isChecking(migrated.status()) {
		b.Fatal("the healing ended before the verifications did")
	}
	for len(migrated.tenant.told(tenants.TableChecked)) == 0 && time.Since(began) < 5*patience {
		time.Sleep(250 * time.Millisecond)
	}
	healed := time.Since(began)
	migrated.tenant.requireTold(tenants.TableChecked, "300 tables were compared")
	migrated.tenant.requireTold(tenants.TableChecked, "60,000 rows sent again")
	migrated.tenant.requireTold(tenants.ConnectorGap)

	b.ReportMetric(float64(len(migrated.tenant.told(tenants.SchemaChanged))), "schema-entries")
	b.ReportMetric(healed.Seconds(), "healing-s")
	b.ReportMetric(alone.Seconds(), "alone-s")
	b.ReportMetric(beside.Seconds()/alone.Seconds(), "beside/alone")
}

// BenchmarkRepair times the healing of a million rows against their first copy: after a rewrite that changes no value, and after one that changes all.
func BenchmarkRepair(b *testing.B) {
	s := newSolo(b, newSource(b, `CREATE TABLE t (id int PRIMARY KEY, n int, v text); INSERT INTO t SELECT g, g, md5(g::text) FROM generate_series(1, 1000000) g`), partitions(3))
	timeRun := func(sql string) float64 {
		s.source.exec(sql)
		began := time.Now()
		s.catchUp()
		return time.Since(began).Seconds()
	}
	copied := timeRun(`SELECT`)
	b.ReportMetric(copied, "copy-s")
	b.ReportMetric(timeRun(`ALTER TABLE t ALTER n TYPE bigint`)/copied, "equal/copy")
	b.ReportMetric(timeRun(`ALTER TABLE t ALTER n TYPE int USING n + 1`)/copied, "all-differ/copy")
	b.ReportMetric(timeRun(`TRUNCATE t`)/copied, "truncate/copy")
}
