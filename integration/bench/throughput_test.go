package bench

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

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

func (f *figures) compareRuns() {
	f.compare("speed against the earlier commit", "Headgate, rows/s", "Earlier, rows/s", atLeast(0.95))
	f.compare("CPU against the earlier commit", "Headgate, CPU µs/row", "Earlier, CPU µs/row", atMost(1.05))
	f.compare("speed against Debezium", "Headgate, rows/s", "Debezium, rows/s", atLeast(5))
	f.compare("CPU against Debezium", "Headgate, CPU µs/row", "Debezium, CPU µs/row", atMost(0.2))
}

// compareMemory is fair only for a JVM's first work, since its heap keeps the size that earlier work has given it.
func (f *figures) compareMemory() {
	f.compare("memory against Debezium", "Headgate, peak MB", "Debezium, peak MB", atMost(0.2))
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
			source := benchSource(b, work.shape.Table())
			var feeds []*feed
			for _, c := range contenders {
				feed := c.open(b, source, work.settings...)
				defer feed.remove()
				feeds = append(feeds, feed)
				feed.startStreaming(source)
			}
			warmUp := fillTable(source, work.shape, work.rows, work.perTransaction)
			for _, feed := range feeds {
				awaitRows(b, feed.topic, 0, warmUp, feed.exact, ignore)
				source.Exec(work.shape.Insert(1))
				feed.stop()
			}

			source.Exec(`CREATE PUBLICATION yardstick FOR TABLE t`)
			for range *rounds {
				// A slot that had been used would spend some of its time on earlier WAL.
				source.Exec(`SELECT pg_create_logical_replication_slot('yardstick', 'pgoutput')`)
				rows := fillTable(source, work.shape, work.rows, work.perTransaction)
				f.add("pg_recvlogical, rows/s", float64(rows.count())/timeRecvlogical(source, "yardstick").Seconds())
				source.Await(`SELECT pg_drop_replication_slot('yardstick') IS NOT NULL`)
				for _, feed := range feeds {
					f.addRun(feed, feed.timeRows(b, rows, "c", feed.start))
					feed.stop()
				}
			}
			f.compare("speed against pg_recvlogical", "Headgate, rows/s", "pg_recvlogical, rows/s", atLeast(1))
			f.compareRuns()
			if i == 0 {
				f.compareMemory()
			}
		})
	}
}

// timeRecvlogical drains a slot, whose publication has its name, into the null device.
func timeRecvlogical(s *harness.Source, slot string) time.Duration {
	end := s.CurrentLSN().String()
	began := time.Now()
	out, err := exec.CommandContext(s.TB.Context(), filepath.Join(harness.Programs(s.TB).PostgresBin, "pg_recvlogical"),
		"--dbname", s.URL, "--slot", slot,
		"--start", "--no-loop", "--endpos", end, "--file", os.DevNull, "--fsync-interval=0", "-o", "proto_version=1", "-o",
		"publication_names="+slot).CombinedOutput()
	if err != nil {
		s.TB.Fatalf("pg_recvlogical: %v: %s", err, out)
	}
	return time.Since(began)
}

// BenchmarkFirstCopy has each contender copy one table, with a new connector each time.
func BenchmarkFirstCopy(b *testing.B) {
	f := newFigures(b)
	source := benchSource(b, harness.NarrowTable.Table())
	contenders := throughputContenders(b)
	copyAll := func(c *contender, rows idRange) (*feed, run) {
		feed := c.open(b, source, "snapshot.mode=initial")
		defer feed.remove()
		defer feed.stop()
		return feed, feed.timeRows(b, rows, "r", feed.start)
	}
	warmUp := fillTable(source, harness.NarrowTable, harness.Million/2, 100_000)
	for _, c := range contenders {
		copyAll(c, warmUp)
	}

	rows := idRange{1, fillTable(source, harness.NarrowTable, 5*harness.Million-warmUp.count(), 100_000).last}
	source.Exec(`VACUUM ANALYZE t`)
	for range *rounds {
		harness.Check(b, source.With(func(conn *pgx.Conn) error {
			began := time.Now()
			tag, err := conn.PgConn().CopyTo(b.Context(), io.Discard, `COPY t TO STDOUT`)
			f.add("COPY TO STDOUT, rows/s", float64(tag.RowsAffected())/time.Since(began).Seconds())
			return err
		}))
		for _, c := range contenders {
			f.addRun(copyAll(c, rows))
		}
	}
	f.compare("speed against COPY", "Headgate, rows/s", "COPY TO STDOUT, rows/s", atLeast(0.25))
	f.compareRuns()
	f.compareMemory()
}

// BenchmarkIncrementalSnapshot asks for a copy through a signal table, while rows of the same table are being updated.
func BenchmarkIncrementalSnapshot(b *testing.B) {
	const updatesPerSecond = 500
	f := newFigures(b)
	contenders := throughputContenders(b)
	source := benchSource(b, harness.NarrowTable.Table()+
		`; CREATE TABLE signals (id text PRIMARY KEY, type text NOT NULL, data text)`)
	rows := fillTable(source, harness.NarrowTable, harness.Million, 100_000)
	source.Exec(`VACUUM ANALYZE t`)
	for round := range 1 + *rounds {
		for _, c := range contenders {
			feed := c.open(b, source, "table.include.list=public.t,public.signals", "signal.data.collection=public.signals")
			feed.startStreaming(source)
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
	f.compareRuns()
	f.compareMemory()
}
