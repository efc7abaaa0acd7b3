package connectors

import (
	"fmt"
	"math"
	"time"

	"github.com/headgate-cdc/headgate/tenants"
)

// SlotWatch is what the sweep remembers of a slot. The idle clock is its own: the server's starts
// again at every restart.
type SlotWatch struct {
	SeenAt    time.Time     `json:"seenAt,omitzero"`
	Confirmed uint64        `json:"confirmed"`
	LagBytes  int64         `json:"lagBytes"`
	Idle      time.Duration `json:"idle"`
	// Growth is the lag's, in bytes a second, smoothed.
	Growth float64 `json:"growth"`
	// Warned is the percentage last warned of: 0, 50 or 80.
	Warned  int           `json:"warned"`
	Foreign []ForeignSlot `json:"foreign,omitempty"`
}

// SlotObservation is what one sweep knows of a slot.
type SlotObservation struct {
	SlotReading
	At time.Time
	// Running says that a worker is copying or streaming.
	Running bool
	// Interval is the time between sweeps. A longer silence was not observed, and does not count as idle.
	Interval time.Duration
}

func (s SlotObservation) keepsUp() bool { return s.Running && s.LagBytes < 16<<20 }

// SlotDecision is what a sweep decides. At most one text is set.
type SlotDecision struct{ Warning, Drop string }

const (
	growthMemory = 5 * time.Minute
	// restartGrace lets a worker come back before its slot is judged by WAL that it is about to release.
	restartGrace = time.Minute
)

// Judge returns the watch after a sighting, and what is to be done. A slot is dropped only after an earlier sweep's last warning.
func (w SlotWatch) Judge(s SlotObservation, limits tenants.Limits) (SlotWatch, SlotDecision) {
	w = w.observe(s)
	walPercent := int(float64(s.RetainedWALBytes) * 100 / float64(limits.MaxWALBytes))
	idlePercent := int(float64(w.Idle) * 100 / float64(limits.MaxSlotIdle))
	cause := fmt.Sprintf("The source keeps %s of WAL for the slot, %d%% of maxWalBytes (%s).", tenants.Size(s.RetainedWALBytes), walPercent, limits.MaxWALBytes)
	if idlePercent > walPercent {
		cause = fmt.Sprintf("Nobody has drained the slot for %s, %d%% of maxSlotIdle (%s).", tenants.Duration(w.Idle.Round(time.Second)), idlePercent, limits.MaxSlotIdle)
	}

	// Retained WAL beyond the lag is the application's doing, for as long as its transaction is open.
	heldByApplication := s.OldestTransaction != nil && tenants.Size(s.LagBytes) < limits.MaxWALBytes/2
	overBudget := tenants.Size(s.LagBytes) >= limits.MaxWALBytes || walPercent >= 100 && !heldByApplication && w.Idle >= restartGrace
	outlook := "At 100% Headgate drops the slot, and the connector needs a new copy. Get it streaming, or raise the limit."
	if heldByApplication && idlePercent <= walPercent {
		outlook = fmt.Sprintf("The connector is not behind: the WAL is held by %s. End that transaction; Headgate will not drop the slot for it.", s.OldestTransaction)
	}

	switch percent := max(walPercent, idlePercent); {
	case w.Warned == 80 && (overBudget || idlePercent >= 100):
		return w, SlotDecision{Drop: cause}
	case percent >= 80 && w.Warned < 80:
		w.Warned = 80
	case percent >= 50 && w.Warned < 50:
		w.Warned = 50
	case percent < 40:
		if w.Warned = 0; s.keepsUp() { // most slots, most of the time: there is nothing to remember
			return SlotWatch{}, SlotDecision{}
		}
		return w, SlotDecision{}
	default:
		return w, SlotDecision{}
	}
	return w, SlotDecision{Warning: cause + " " + outlook}
}

func (w SlotWatch) observe(s SlotObservation) SlotWatch {
	elapsed := s.At.Sub(w.SeenAt)
	if known := !w.SeenAt.IsZero() && elapsed > 0; known {
		w.Idle += min(elapsed, 2*s.Interval)
		growth, weight := (float64(s.LagBytes)-float64(w.LagBytes))/elapsed.Seconds(), 1-math.Exp(-elapsed.Seconds()/growthMemory.Seconds())
		if w.Growth < 1 { // a stall shows at its full rate at once
			weight = 1
		}
		w.Growth = max(w.Growth+weight*(growth-w.Growth), 0)
	}
	if s.Running || s.Confirmed != w.Confirmed {
		w.Idle = 0
	}
	if s.keepsUp() {
		w.Growth = 0
	}
	w.SeenAt, w.Confirmed, w.LagBytes = s.At, s.Confirmed, s.LagBytes
	return w
}

// InState corrects the watch for what a connector has done since the last sweep. A stream that runs is not
// idle, and one that is about to has not been for long enough to forecast a drop.
func (w SlotWatch) InState(state State, reading SlotReading) SlotWatch {
	running := state == Streaming || state == Snapshotting
	starting := (state == Provisioning || state == Retrying) && w.Idle <= restartGrace
	if running || starting {
		w.Idle = 0
	}
	if (SlotObservation{SlotReading: reading, Running: running || starting}).keepsUp() {
		w.Growth = 0
	}
	return w
}

// Budget says how long the slot has, if things go on as they are.
func (w SlotWatch) Budget(wal WAL, limits tenants.Limits) SlotBudget {
	budget := SlotBudget{MaxWALBytes: limits.MaxWALBytes, MaxSlotIdle: limits.MaxSlotIdle, IdleSeconds: int64(w.Idle.Seconds()), WALBytesPerSecond: int64(min(w.Growth, 1<<53))}
	left := math.Inf(1)
	if w.Idle > 0 {
		left = (time.Duration(limits.MaxSlotIdle) - w.Idle).Seconds()
	}
	if w.Growth >= 1 {
		left = min(left, (float64(limits.MaxWALBytes)-float64(wal.RetainedWALBytes))/w.Growth)
	}
	if !math.IsInf(left, 1) {
		budget.SecondsLeft = new(int64(max(left, 0)))
	}
	return budget
}
