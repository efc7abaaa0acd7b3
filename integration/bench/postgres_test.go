package bench

import (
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

func benchSource(tb testing.TB, schema string, settings ...string) *harness.Source {
	tb.Helper()
	return harness.NewSource(tb, schema,
		append([]string{"autovacuum=off", "checkpoint_timeout=1h", "max_wal_size=8GB", "shared_buffers=1GB"}, settings...)...)
}

// postgres is a database whose table t has a shape.
type postgres struct {
	*harness.Source
	shape harness.TableShape
}

func benchPostgres(tb testing.TB, shape harness.TableShape) postgres {
	tb.Helper()
	return postgres{benchSource(tb, shape.Table()), shape}
}

func (postgres) schema() string { return "public" }

func (p postgres) config(name string, settings []string) map[string]string {
	onlyT := []string{"schema.include.list=", "table.include.list=public.t"}
	return harness.DebeziumConfig(p.Source, name, slices.Concat(onlyT, settings)...)
}

// startStreaming returns once the source has sent the feed all that it has.
func (p postgres) startStreaming(f *feed) {
	f.start()
	p.Admin.Await(`SELECT state = 'streaming' FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid
		WHERE slot_name = $1`, f.slot)
}

func (p postgres) awaitStopped(_ *harness.KafkaConnect, name string) {
	p.Await(`SELECT NOT EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1 AND active)`, name)
}

func (p postgres) forget(name string) { p.Exec(`SELECT pg_drop_replication_slot('` + name + `')`) }

func (p postgres) fill(rows, perTransaction int) idRange {
	return fillTable(p.Source, p.shape, rows, perTransaction)
}

func (p postgres) fillAndDrain(f *figures, rows, perTransaction int) idRange {
	// A slot that had been used would spend some of its time on earlier WAL.
	p.Exec(`CREATE PUBLICATION yardstick FOR TABLE t`)
	p.Exec(`SELECT pg_create_logical_replication_slot('yardstick', 'pgoutput')`)
	added := p.fill(rows, perTransaction)
	f.add("pg_recvlogical, rows/s", float64(rows)/timeRecvlogical(p.Source, "yardstick").Seconds())
	p.Await(`SELECT pg_drop_replication_slot('yardstick') IS NOT NULL`)
	p.Exec(`DROP PUBLICATION yardstick`)
	return added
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

func (p postgres) analyze() { p.Exec(`VACUUM ANALYZE t`) }

func (p postgres) scan(f *figures, rows int) {
	harness.Check(p.TB, p.With(func(conn *pgx.Conn) error {
		began := time.Now()
		_, err := conn.PgConn().CopyTo(p.TB.Context(), io.Discard, `COPY t TO STDOUT`)
		f.add("COPY TO STDOUT, rows/s", float64(rows)/time.Since(began).Seconds())
		return err
	}))
}
