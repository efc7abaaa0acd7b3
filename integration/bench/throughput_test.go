package bench

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

func throughputContenders(b *testing.B) []*contender {
	debezium := debeziumRival(startBenchConnect(b, false), "Debezium", tunedForThroughput...)
	return slices.Concat(debezium, earlierHeadgate(b), []*contender{headgate(b)})
}

func (f *figures) addRun(of *feed, r run) {
	f.add(of.name+", rows/s", r.rowsPerSecond)
	f.add(of.name+", CPU µs/row", r.cpuMicrosPerRow)
	f.add(of.name+", peak MB", r.peakMegabytes)
	f.add(of.name+", stored bytes/row", r.storedBytesPerRow)
}

// compareRuns takes how many times as fast as Debezium Headgate is meant to be.
func (f *figures) compareRuns(speedup float64) {
	f.compare("speed against the earlier commit", "Headgate, rows/s", "Earlier, rows/s", atLeast(0.95))
	f.compare("CPU against the earlier commit", "Headgate, CPU µs/row", "Earlier, CPU µs/row", atMost(1.05))
	f.compare("speed against Debezium", "Headgate, rows/s", "Debezium, rows/s", atLeast(speedup))
	f.compare("CPU against Debezium", "Headgate, CPU µs/row", "Debezium, CPU µs/row", atMost(0.2))
}

// compareMemory is fair only for a JVM's first work, since its heap keeps the size that earlier work has given it.
func (f *figures) compareMemory() {
	f.compare("memory against Debezium", "Headgate, peak MB", "Debezium, peak MB", atMost(0.2))
}

// drainBacklogs has each contender drain the same stretch of the log in each round, after one round that warms it up.
func drainBacklogs(
	b *testing.B, f *figures, contenders []*contender, source database, count, perTransaction int, settings ...string,
) {
	var feeds []*feed
	for _, c := range contenders {
		feed := c.open(b, source, settings...)
		defer feed.remove()
		feeds = append(feeds, feed)
		source.startStreaming(feed)
	}
	warmUp := source.fill(count, perTransaction)
	for _, feed := range feeds {
		awaitRows(b, feed.topic, 0, warmUp, feed.exact, ignore)
		source.fill(1, 1)
		feed.stop()
	}

	for range *rounds {
		rows := source.fillAndDrain(f, count, perTransaction)
		for _, feed := range feeds {
			f.addRun(feed, feed.timeRows(b, rows, "c", feed.start))
			feed.stop()
		}
	}
}

// copyTable has each contender copy so many rows, with a new connector each time. Fewer rows warm it up first.
func copyTable(b *testing.B, f *figures, source database, warmUpCount, count int) {
	const perTransaction = 1000
	contenders := throughputContenders(b)
	copyAll := func(c *contender, rows idRange) (*feed, run) {
		feed := c.open(b, source, "snapshot.mode=initial")
		defer feed.remove()
		defer feed.stop()
		return feed, feed.timeRows(b, rows, "r", feed.start)
	}
	warmUp := source.fill(warmUpCount, perTransaction)
	for _, c := range contenders {
		copyAll(c, warmUp)
	}

	rows := idRange{1, source.fill(count-warmUpCount, perTransaction).last}
	source.analyze()
	for range *rounds {
		source.scan(f, count)
		for _, c := range contenders {
			f.addRun(copyAll(c, rows))
		}
	}
}

// BenchmarkBacklog has each contender drain the same stretch of WAL.
func BenchmarkBacklog(b *testing.B) {
	contenders := throughputContenders(b)
	for i, work := range []struct {
		name                 string
		shape                harness.TableShape
		rows, perTransaction int
		settings             []string
	}{
		{"narrow", harness.NarrowTable, harness.Million, 1000, nil},
		{"single-row", harness.NarrowTable, harness.Million / 4, 1, nil},
		{"schemas", harness.NarrowTable, harness.Million / 4, 1000, withSchemas},
		{"wide", harness.WideTable, harness.Million / 8, 1000, nil},
		{"wide-schemas", harness.WideTable, harness.Million / 16, 500, withSchemas},
	} {
		b.Run(work.name, func(b *testing.B) {
			f := newFigures(b)
			source := benchPostgres(b, work.shape)
			drainBacklogs(b, f, contenders, source, work.rows, work.perTransaction, work.settings...)
			f.compare("speed against pg_recvlogical", "Headgate, rows/s", "pg_recvlogical, rows/s", atLeast(1))
			f.compareRuns(5)
			if i == 0 {
				f.compareMemory()
			}
		})
	}
}

// BenchmarkFirstCopy has each contender copy one table, with a new connector each time.
func BenchmarkFirstCopy(b *testing.B) {
	f := newFigures(b)
	copyTable(b, f, benchPostgres(b, harness.NarrowTable), harness.Million/2, 5*harness.Million)
	f.compare("speed against COPY", "Headgate, rows/s", "COPY TO STDOUT, rows/s", atLeast(0.25))
	f.compareRuns(5)
	f.compareMemory()
}

// BenchmarkIncrementalSnapshot asks for a copy through a signal table, while rows of the same table are being updated.
func BenchmarkIncrementalSnapshot(b *testing.B) {
	const updatesPerSecond = 500
	f := newFigures(b)
	contenders := throughputContenders(b)
	source := benchPostgres(b, harness.NarrowTable)
	source.Exec(`CREATE TABLE signals (id text PRIMARY KEY, type text NOT NULL, data text)`)
	rows := source.fill(harness.Million, 100_000)
	source.analyze()
	for round := range 1 + *rounds {
		for _, c := range contenders {
			feed := c.open(b, source, "table.include.list=public.t,public.signals", "signal.data.collection=public.signals")
			source.startStreaming(feed)
			ctx, stopWriting := context.WithCancel(b.Context())
			wait := pgbench(ctx, source.Database,
				fmt.Sprintf("\\set id random(1, %d)\nUPDATE t SET customer = customer + 1 WHERE id = :id", rows.last),
				harness.Million, updatesPerSecond)
			r := feed.timeRows(b, rows, "r", func() {
				source.Exec(`INSERT INTO signals VALUES (gen_random_uuid(), 'execute-snapshot',
					'{"data-collections": ["public.t"], "type": "incremental"}')`)
			})
			if round > 0 { // the first warms the JVM
				f.addRun(feed, r)
			}
			stopWriting()
			wait()
			feed.stop()
			feed.remove()
		}
	}
	f.compareRuns(5)
	f.compareMemory()
}
