package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	benchTable = `CREATE TABLE t (id bigint PRIMARY KEY, customer integer, total numeric(12, 2), paid boolean,
		placed_at timestamptz, token uuid, status text, note text)`
	benchBacklog = `DO $$ BEGIN FOR batch IN 0..999 LOOP
		INSERT INTO t SELECT id, id % 50000, id % 100000 / 100.0, id % 3 = 0, now(), md5(id::text)::uuid, 'placed', 'note ' || md5(id || 'n')
		FROM generate_series($1 + batch * 1000 + 1, $1 + batch * 1000 + 1000) id;
		COMMIT;
	END LOOP; END $$`
	benchRounds = 3
)

// BenchmarkBacklog drains the same million rows with pg_recvlogical, into the null device, and with
// a worker, into Kafka. Each is timed from the start of its process. The figures are medians.
func BenchmarkBacklog(b *testing.B) {
	p := releasePipeline(b, benchTable, "autovacuum=off", "checkpoint_timeout=1h")
	p.worker.stop()
	p.source.admin.await(`SELECT NOT bool_or(active) FROM pg_replication_slots`)
	p.source.exec(`SELECT pg_create_logical_replication_slot('yardstick', 'pgoutput')`)

	var theirs, ours, ratios []float64
	for round := range benchRounds {
		p.source.exec(strings.ReplaceAll(benchBacklog, "$1", strconv.Itoa(round*million)))
		end := p.source.currentLSN().String()

		began := time.Now()
		out, err := exec.CommandContext(b.Context(), filepath.Join(programs.PostgresBin, "pg_recvlogical"), "--dbname", p.source.url, "--slot=yardstick",
			"--start", "--no-loop", "--endpos", end, "--file", os.DevNull, "--fsync-interval=0", "-o", "proto_version=1", "-o", "publication_names="+p.slot).CombinedOutput()
		if err != nil {
			b.Fatalf("pg_recvlogical: %v: %s", err, out)
		}
		theirs = append(theirs, million/time.Since(began).Seconds())

		began = time.Now()
		// The test's proxy would take CPU from the broker, so the worker goes straight there.
		p.worker = p.site.startWorker("HEADGATE_KAFKA_BROKERS=" + stack.Kafka.Address())
		p.source.await(`SELECT confirmed_flush_lsn >= $2::text::pg_lsn FROM pg_replication_slots WHERE slot_name = $1`, p.slot, end)
		ours = append(ours, million/time.Since(began).Seconds())
		ratios = append(ratios, ours[round]/theirs[round])
		b.Logf("round %d: pg_recvlogical %.0f rows/s, Headgate %.0f rows/s in %s, ratio %.2f", round+1, theirs[round], ours[round], peakMemory(b, p.worker), ratios[round])
		p.worker.stop()
	}
	p.requireKeys("t", 1, benchRounds*million)

	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(theirs), "pg_recvlogical-rows/s")
	b.ReportMetric(median(ours), "headgate-rows/s")
	b.ReportMetric(median(ratios), "ratio")
}
