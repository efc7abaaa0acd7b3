package integration

import (
	"slices"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/tenants"
)

func (f *figures) addDelays(name string, sorted []time.Duration) {
	f.add(name+", p50 ms", milliseconds(sorted[len(sorted)/2]))
	f.add(name+", p99 ms", milliseconds(sorted[len(sorted)*99/100]))
}

// trickle times single-row transactions at a rate.
func (f *feed) trickle(source *sourceServer, perSecond, seconds int) []time.Duration {
	rows := source.nextRows(perSecond * seconds)
	return f.timeDelays(source.tb, rows, func() func() { return source.pgbench(source.tb.Context(), narrow.insert(1), rows.count(), perSecond) })
}

// BenchmarkLatency measures from the source's commit to a read_committed consumer.
func BenchmarkLatency(b *testing.B) {
	const perSecond, seconds = 2000, 10
	plain, exact := startBenchConnect(b, false), startBenchConnect(b, true)
	f, source := newFigures(b), benchSource(b, narrow.table())
	var feeds []*feed
	for _, c := range slices.Concat(
		plain.rival("Debezium at its defaults"), plain.rival("Debezium tuned", tunedForLatency...),
		exact.rival("Debezium exactly once", "exactly.once.support=required"),
		exact.rival("Debezium exactly once, tuned", append(slices.Clip(tunedForLatency), "exactly.once.support=required")...),
		[]*contender{headgate(b)},
	) {
		feeds = append(feeds, c.open(b, source))
	}
	for round := range 1 + *rounds {
		for _, feed := range feeds {
			// What it has missed while stopped keeps the JVM warm, and is out of the way before the clock runs.
			from, missed := endOffset(b, feed.topic)(), source.nextRows(1)
			feed.startStreaming(source)
			source.exec(narrow.insert(1))
			awaitRows(b, feed.topic, from, missed, feed.exact, ignore)
			if delays := feed.trickle(source, perSecond, seconds); round > 0 {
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

// BenchmarkNeighbour measures a quiet tenant's delays, alone and while another tenant of the same worker drains a backlog.
// Both have the default limits.
func BenchmarkNeighbour(b *testing.B) {
	const perSecond, seconds, backlog = 100, 8, 4 * million
	f, s := newFigures(b), benchSite(b)
	s.startWorker()
	open := func(name string) (*sourceServer, *connector) {
		source := benchSource(b, narrow.table())
		c := s.onboard(name, tenants.Overrides{}).connect(specFor(source.url, "t"))
		source.await(`SELECT count(*) = 1 FROM pg_stat_replication`)
		return source, c
	}
	quietSource, quiet := open("quiet")
	busySource, busy := open("busy")
	quietFeed, busyEnd := &feed{contender: &contender{exact: true}, topic: quiet.topic("t")}, endOffset(b, busy.topic("t"))
	quietFeed.trickle(quietSource, 2000, 10) // warms the broker
	for range *rounds {
		busy.pause()
		f.addDelays("alone", quietFeed.trickle(quietSource, perSecond, seconds))

		from, rows := busyEnd(), busySource.fill(narrow, backlog, 1000)
		busy.resume()
		eventually(b, func() error { return unless(busyEnd() > from, "the neighbour has not begun") })
		before, began := busyEnd(), time.Now()
		f.addDelays("beside a backlog", quietFeed.trickle(quietSource, perSecond, seconds))
		f.add("the neighbour meanwhile, rows/s", float64(busyEnd()-before)/time.Since(began).Seconds())
		if busyEnd()-from >= backlog {
			b.Error("the backlog did not last as long as the measurement")
		}
		awaitRows(b, busy.topic("t"), from, rows, true, ignore)
	}
	f.compare("p99 against alone", "beside a backlog, p99 ms", "alone, p99 ms", atMost(2))
}
