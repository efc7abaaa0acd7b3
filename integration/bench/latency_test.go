package bench

import (
	"slices"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func (f *figures) addDelays(name string, sorted []time.Duration) {
	f.add(name+", p50 ms", milliseconds(sorted[len(sorted)/2]))
	f.add(name+", p99 ms", milliseconds(sorted[len(sorted)*99/100]))
}

// trickle times single-row transactions at a rate.
func (f *feed) trickle(source *harness.Source, perSecond, seconds int) []time.Duration {
	rows := nextRows(source, perSecond*seconds)
	return f.timeDelays(source.TB, rows, func() func() {
		return pgbench(source.TB.Context(), source.Database, harness.NarrowTable.Insert(1), rows.count(), perSecond)
	})
}

// BenchmarkLatency measures from the source's commit to a read_committed consumer.
func BenchmarkLatency(b *testing.B) {
	const perSecond, seconds = 2000, 10
	plain := startBenchConnect(b, false)
	exact := startBenchConnect(b, true)
	f := newFigures(b)
	source := benchPostgres(b, harness.NarrowTable)
	var feeds []*feed
	for _, c := range slices.Concat(
		debeziumRival(plain, "Debezium at its defaults"), debeziumRival(plain, "Debezium tuned", tunedForLatency...),
		debeziumRival(exact, "Debezium exactly once", "exactly.once.support=required"),
		debeziumRival(exact, "Debezium exactly once, tuned",
			append(slices.Clip(tunedForLatency), "exactly.once.support=required")...),
		[]*contender{headgate(b)},
	) {
		feeds = append(feeds, c.open(b, source))
	}
	for round := range 1 + *rounds {
		for _, feed := range feeds {
			// What it has missed while stopped keeps the JVM warm, and is out of the way before the clock runs.
			from := endOffset(b, feed.topic)()
			missed := nextRows(source.Source, 1)
			source.startStreaming(feed)
			source.Exec(harness.NarrowTable.Insert(1))
			awaitRows(b, feed.topic, from, missed, feed.exact, ignore)
			if delays := feed.trickle(source.Source, perSecond, seconds); round > 0 {
				f.addDelays(feed.name, delays)
			}
			feed.stop()
		}
	}
	f.compare("p99 against Debezium at its defaults", "Headgate, p99 ms", "Debezium at its defaults, p99 ms", atMost(0.25))
	for _, rival := range []string{"Debezium tuned", "Debezium exactly once", "Debezium exactly once, tuned"} {
		f.compare("p99 against "+rival, "Headgate, p99 ms", rival+", p99 ms", target{})
	}
}

// BenchmarkNeighbour measures a quiet tenant's delays, alone and while another tenant of the same worker drains a
// backlog.
// Both have the default limits.
func BenchmarkNeighbour(b *testing.B) {
	const perSecond, seconds, backlog = 100, 8, 4 * harness.Million
	f := newFigures(b)
	s := benchSite(b)
	s.StartWorker()
	open := func(name string) (*harness.Source, *harness.Connector) {
		source := benchSource(b, harness.NarrowTable.Table())
		c := s.Onboard(name, tenants.Overrides{}).CreateConnector(harness.SpecFor(source.URL, "t"))
		source.Await(`SELECT count(*) = 1 FROM pg_stat_replication`)
		return source, c
	}
	quietSource, quiet := open("quiet")
	busySource, busy := open("busy")
	quietFeed := &feed{contender: &contender{exact: true}, topic: quiet.Topic("t")}
	busyEnd := endOffset(b, busy.Topic("t"))
	quietFeed.trickle(quietSource, 2000, 10) // warms the broker
	for range *rounds {
		busy.Pause()
		f.addDelays("alone", quietFeed.trickle(quietSource, perSecond, seconds))

		from := busyEnd()
		rows := fillTable(busySource, harness.NarrowTable, backlog, 1000)
		busy.Resume()
		harness.Eventually(b, func() error { return harness.Unless(busyEnd() > from, "the neighbour has not begun") })
		before := busyEnd()
		began := time.Now()
		f.addDelays("beside a backlog", quietFeed.trickle(quietSource, perSecond, seconds))
		f.add("the neighbour meanwhile, rows/s", float64(busyEnd()-before)/time.Since(began).Seconds())
		if busyEnd()-from >= backlog {
			b.Error("the backlog did not last as long as the measurement")
		}
		awaitRows(b, busy.Topic("t"), from, rows, true, ignore)
	}
	f.compare("p99 against alone", "beside a backlog, p99 ms", "alone, p99 ms", atMost(2))
}
