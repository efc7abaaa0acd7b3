package pipeline

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/buffer"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/quota"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/memory"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// journal is a destination that notes its calls, each with the second at which it came. A record stores 1,000 bytes.
type journal struct {
	Destination
	Store
	began  time.Time
	calls  []string
	stored tenants.Size
}

func (j *journal) note(call string, records format.Batches) error {
	count := records.Tally().Events
	j.calls = append(j.calls, fmt.Sprintf("%s %d at %.0f", call, count, time.Since(j.began).Seconds()))
	j.stored = tenants.Size(1000 * count)
	return nil
}

func (j *journal) Capabilities() Capabilities { return Capabilities{Store: j} }

func (j *journal) Stored() tenants.Size { return j.stored }

func (j *journal) Send(_ context.Context, records format.Batches) error {
	return j.note("send", records)
}

func (j *journal) Commit(_ context.Context, records format.Batches, _ ...kafka.Entry) error {
	return j.note("commit", records)
}

func TestNoKafkaTransactionStaysOpenWhileTheWriteRateHoldsItBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		destination := &journal{began: time.Now()}
		p, cp := New(Config{}), checkpoint.New(checkpoint.Setup{})
		p.config.Share.SetLimits(quota.Limits{Rate: 3000})
		c := newCommitter(&p.config, destination, &p.status)
		c.committed = cp
		time.Sleep(time.Second) // This saves up for three records.
		for i, count := range []int{2, 31, 1, 1} {
			cp.Serial++
			records := format.Batches{{Records: make([]format.Record, count)}}
			if err := c.write(t.Context(), buffer.Batch{Records: records, Checkpoint: cp, Commit: i == 3}); err != nil {
				t.Fatal(err)
			}
			if i == 2 && (c.committed.Serial != cp.Serial-1 || c.committed.Written.Events != 33) {
				t.Errorf("before the wait, %+v was committed", c.committed)
			}
		}
		want := []string{"send 2 at 1", "send 31 at 1", "commit 0 at 1", "send 1 at 11", "commit 0 at 11", "commit 1 at 11"}
		if !slices.Equal(destination.calls, want) || c.committed.Written.Events != 35 {
			t.Errorf("got %q, and %d records counted", destination.calls, c.committed.Written.Events)
		}
	})
}

func TestLagGrowsWhileTheSourceWorksThroughOtherTablesLog(t *testing.T) {
	position := func(offset int) event.Position {
		parsed, _ := memory.New().ParsePosition(fmt.Sprint(offset))
		return parsed
	}
	synctest.Test(t, func(t *testing.T) {
		var m monitor
		m.setCommitted(checkpoint.New(checkpoint.Setup{}))
		var reached int
		m.follow(func() event.Position { return position(reached) })
		m.setRunning(false)
		m.setOldestUncommitted(time.Time{})
		for _, step := range []struct {
			what         string
			end, reached int
			lag          time.Duration
		}{
			{"the stream is level", 100, 100, 0},
			{"a burst begins", 1e9 + 1, 100, time.Minute},
			{"the burst goes on", 2e9 + 1, 5e8, 2 * time.Minute},
			{"the stream passes the first of it", 3e9 + 1, 2e9 + 1, 2 * time.Minute},
			{"the stream is level again", 3e9 + 1, 3e9 + 1, 0},
		} {
			reading := connectors.SlotReading{WAL: connectors.WAL{MeasuredAt: time.Now()}}
			m.setMeasured(source.Backlog{Reading: reading, End: position(step.end)}, nil)
			reached = step.reached
			time.Sleep(time.Minute)
			if lag := time.Since(m.get().CurrentAsOf); lag != step.lag {
				t.Errorf("when %s, the lag is %s, want %s", step.what, lag, step.lag)
			}
		}
	})
}
