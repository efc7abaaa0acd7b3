package pipeline

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
)

func TestLagGrowsWhileTheSourceWorksThroughOtherTablesWAL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := monitor{cp: newWorld().cp}
		var reached pglogrepl.LSN
		m.follow(func() pglogrepl.LSN { return reached })
		m.running(false)
		m.behind(time.Time{})
		for _, step := range []struct {
			what         string
			end, reached pglogrepl.LSN
			lag          time.Duration
		}{
			{"the stream is level", 100, 100, 0},
			{"a burst begins", 1e9 + 1, 100, time.Minute},
			{"the burst goes on", 2e9 + 1, 5e8, 2 * time.Minute},
			{"the stream passes the first of it", 3e9 + 1, 2e9 + 1, 2 * time.Minute},
			{"the stream is level again", 3e9 + 1, 3e9 + 1, 0},
			{"a page ends within a record", 1 << 32, 1<<32 - 100, 0},
		} {
			m.measured(connectors.SlotReading{WAL: connectors.WAL{LagBytes: int64(step.end), MeasuredAt: time.Now()}}, nil)
			reached = step.reached
			time.Sleep(time.Minute)
			if lag := time.Since(m.get().CurrentAsOf); lag != step.lag {
				t.Errorf("when %s, the lag is %s, want %s", step.what, lag, step.lag)
			}
		}
	})
}
