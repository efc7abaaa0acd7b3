package bench

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

// idRange is the rows from first to last.
type idRange struct{ first, last int }

func (r idRange) count() int { return r.last - r.first + 1 }

// nextRows returns the ids that so many new rows of t will get.
func nextRows(s *harness.Source, count int) idRange {
	last := harness.Query[int](s.Database, `SELECT coalesce(max(id), 0) FROM t`)
	return idRange{last + 1, last + count}
}

// numberAt reads the digits that follow name, which stands at index in text.
func numberAt(tb testing.TB, text []byte, name string, index func(text, name []byte) int) int64 {
	digits := text[index(text, []byte(name))+len(name):]
	number, err := strconv.ParseInt(string(digits[:bytes.IndexAny(digits, ",}")]), 10, 64)
	if err != nil {
		tb.Fatalf("%s has no number for %s", text, name)
	}
	return number
}

func idOf(tb testing.TB, r *kgo.Record) int64 { return numberAt(tb, r.Key, `{"id":`, bytes.LastIndex) }

// hasOp looks only at the end of a value, where its op stands.
func hasOp(r *kgo.Record, op string) bool {
	return bytes.Contains(r.Value[len(r.Value)-120:], []byte(`"op":"`+op+`"`))
}

func endOffset(tb testing.TB, topic string) func() int64 {
	admin := harness.KafkaAdmin(tb)
	return func() int64 {
		end, _ := harness.Must(admin.ListEndOffsets(tb.Context(), topic))(tb).Lookup(topic, 0)
		return max(end.Offset, 0)
	}
}

// awaitRows reads a topic from an offset, at read_committed, until each of the rows has come, and passes on the first
// record
// of each. It returns the broker's time for when the last could be read. If exact, no row may be created or copied
// twice.
func awaitRows(tb testing.TB, topic string, from int64, rows idRange, exact bool, visit func(*kgo.Record)) time.Time {
	tb.Helper()
	reader := harness.KafkaClient(tb, localstack.KafkaAdmin, harness.Stack(tb).Kafka.Password,
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(from)}}),
		kgo.FetchMaxPartitionBytes(256<<10))
	defer reader.Close()
	arrived := make([]bool, rows.count())
	sent := make([]bool, rows.count())
	missing := rows.count()
	for {
		ctx, cancel := context.WithTimeout(tb.Context(), harness.WaitLimit)
		fetches := reader.PollFetches(ctx)
		cancel()
		if fetches.Err() != nil {
			tb.Fatalf("%s lacks %d of %d rows: %v", topic, missing, rows.count(), fetches.Err())
		}
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				i := int(idOf(tb, r)) - rows.first
				if i < 0 || i >= len(arrived) {
					continue
				}
				if !hasOp(r, "u") {
					if exact && sent[i] {
						tb.Fatalf("%s has the row %s twice", topic, r.Key)
					}
					sent[i] = true
				}
				if !arrived[i] {
					arrived[i], missing = true, missing-1
					visit(r)
				}
			}
			if missing == 0 && (r.Attrs.IsControl() || !r.Attrs.IsTransactional()) {
				return r.Timestamp
			}
		}
	}
}

// run is a feed's work on some rows.
type run struct {
	rowsPerSecond, cpuMicrosPerRow, peakMegabytes, storedBytesPerRow float64
}

// timeRows runs begin and waits for the rows, of which those that match op must come in order. The time is from when
// the contender has the first of those, by its ts_ms, until a consumer can read the last. So a connector's start is
// left out.
func (f *feed) timeRows(tb testing.TB, rows idRange, op string, begin func()) run {
	tb.Helper()
	end := endOffset(tb, f.topic)
	from := end()
	stored := storedBytes(tb, f.topic)
	lasting := f.process
	cpu := time.Duration(0)
	if lasting != nil && !lasting.Ended() {
		forgetPeak(tb, lasting)
		cpu = cpuTime(tb, lasting.PID())
	}
	begin()
	f.saveProfile(tb)
	for seen := from; seen < from+int64(rows.count()); {
		before := seen
		harness.Eventually(tb, func() error {
			seen = end()
			return harness.Unless(seen > before, "%s stands still at %d", f.topic, seen)
		})
		time.Sleep(100 * time.Millisecond)
	}
	cpu = cpuTime(tb, f.process.PID()) - cpu

	var first time.Time
	var previous int64
	last := awaitRows(tb, f.topic, from, rows, f.exact, func(r *kgo.Record) {
		if !hasOp(r, op) {
			return
		}
		if first.IsZero() {
			first = time.UnixMilli(numberAt(tb, r.Value, `"ts_ms":`, bytes.LastIndex))
		}
		if idOf(tb, r) < previous {
			tb.Fatalf("%s has the row %s after %d", f.topic, r.Key, previous)
		}
		previous = idOf(tb, r)
	})
	count := float64(rows.count())
	return run{
		count / last.Sub(first).Seconds(), float64(cpu.Microseconds()) / count, megabytes(harness.PeakMemory(tb, f.process)),
		float64(storedBytes(tb, f.topic)-stored) / count,
	}
}

func storedBytes(tb testing.TB, topic string) (size int64) {
	for _, dirs := range harness.Must(harness.KafkaAdmin(tb).DescribeAllLogDirs(tb.Context(),
		map[string]map[int32]struct{}{topic: {0: {}}}))(tb) {
		size += dirs.Size()
	}
	return size
}

// timeDelays runs write beside a consumer, and returns how long after its commit each row came, in rising order.
func (f *feed) timeDelays(tb testing.TB, rows idRange, write func() (wait func())) (delays []time.Duration) {
	tb.Helper()
	from := endOffset(tb, f.topic)()
	wait := write()
	awaitRows(tb, f.topic, from, rows, f.exact, func(r *kgo.Record) {
		delays = append(delays, time.Since(time.UnixMicro(numberAt(tb, r.Value, `"ts_us":`, bytes.Index))))
	})
	wait()
	// The first tenth is left out: the consumer was still connecting.
	return slices.Sorted(slices.Values(delays[len(delays)/10:]))
}

func ignore(*kgo.Record) {}
