package pipeline

import (
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
)

// snapshotProgress works out how far the snapshots have come, and how long the rest will take.
type snapshotProgress struct {
	// due has the committed checkpoint's tables that have a snapshot, and estimates about how many rows each has.
	due       []*checkpoint.Table
	estimates map[event.TableID]int64
	// The rate is measured from startedAt, when the checkpoint's Serial was serialAtStart.
	startedAt     time.Time
	serialAtStart uint64
}

func (p *snapshotProgress) noteCommit(before, cp *checkpoint.Checkpoint) {
	if len(p.due) == 0 || before.Setup().SnapshotsPaused {
		p.startedAt = time.Now()
		p.serialAtStart = cp.Serial
	}
	if cp.TablesVersion() != before.TablesVersion() {
		p.due = cp.Select(func(t *checkpoint.Table) bool { return t.Snapshot != nil })
	}
}

// holdsStream reports whether the stream has to wait for a snapshot.
func (p *snapshotProgress) holdsStream() bool {
	return slices.ContainsFunc(p.due, (*checkpoint.Table).AwaitsConsistentSnapshot)
}

// report takes the committed checkpoint. It returns nil if no table has a snapshot.
func (p *snapshotProgress) report(cp *checkpoint.Checkpoint) *connectors.CopyProgress {
	if len(p.due) == 0 {
		return nil
	}
	setup := cp.Setup()
	report := &connectors.CopyProgress{
		Type:       "incremental",
		Tables:     setup.SnapshotsDone + len(p.due),
		TablesDone: setup.SnapshotsDone,
		RowsDone:   setup.RowsDone,
		Paused:     setup.SnapshotsPaused,
	}
	if p.holdsStream() {
		report.Type = "consistent"
	}
	for _, t := range p.due {
		rows := t.Snapshot.Saved.Rows
		if t.Topic == cp.Progress.Topic {
			rows = cp.Progress.Rows
			report.Table = t.Name.String()
			report.Rows = rows
		}
		if t.IsAt(checkpoint.Describing) || t.IsAt(checkpoint.Reading) {
			report.RowsDone += rows
			report.RowsLeft += max(p.estimates[t.ID]-rows, 0)
		}
	}
	if sent := cp.Serial - p.serialAtStart; sent > 0 && p.estimates != nil && !report.Paused {
		secondsPerRow := time.Since(p.startedAt).Seconds() / float64(sent)
		report.SecondsLeft = new(int64(secondsPerRow * float64(report.RowsLeft)))
	}
	return report
}
