package connectors

import (
	"fmt"
	"math"
	"time"

	"github.com/headgate-cdc/headgate/tenants"
)

// SlotWatch is what the sweep, the schedule that guards sources' disks, remembers of a slot.
//
// A slot has two limits: the WAL that the server keeps for it, and how long nobody drains it. The tenant is warned at
// 50% and at 80% of the nearer one, and at 100% the slot is dropped. The watch counts idle time itself, because the
// server's own count starts again at every restart.
type SlotWatch struct {
	SeenAt    time.Time     `json:"seenAt,omitzero"`
	Confirmed uint64        `json:"confirmed"`
	LagBytes  int64         `json:"lagBytes"`
	Idle      time.Duration `json:"idle"`
	// Growth is how fast the lag grows, in bytes a second, smoothed.
	Growth float64 `json:"growth"`
	// Warned is the percentage last warned of: 0, 50 or 80. For a source without slots it is of the LogRetention,
	// and is all that the watch holds.
	Warned  int           `json:"warned"`
	Foreign []ForeignSlot `json:"foreign,omitempty"`
}

// SlotObservation is what one sweep knows of a slot.
type SlotObservation struct {
	SlotReading
	At time.Time
	// Running says that a worker is streaming, or taking a snapshot.
	Running bool
	// Interval is the time between sweeps. A longer silence was not observed, and does not count as idle.
	Interval time.Duration
}

func (s SlotObservation) keepsUp() bool { return s.Running && s.LagBytes < 16<<20 }

// SlotDecision is what a sweep decides. At most one text is set.
type SlotDecision struct{ Warning, Drop string }

const (
	// growthMemory is the time constant of Growth's moving average.
	growthMemory = 5 * time.Minute
	// restartGrace lets a worker come back before its slot is judged by WAL that it is about to release.
	restartGrace = time.Minute
)

// Judge returns the watch after an observation, and what is to be done.
// A slot is dropped only if an earlier sweep has given the last warning.
func (w SlotWatch) Judge(s SlotObservation, limits tenants.Limits) (SlotWatch, SlotDecision) {
	w = w.observe(s)
	use := slotUse{observation: s, idle: w.Idle, limits: limits}
	percent := max(use.walPercent(), use.idlePercent())
	switch {
	case w.Warned == 80 && use.isOverBudget():
		return w, SlotDecision{Drop: use.cause()}
	case percent >= 80 && w.Warned < 80:
		w.Warned = 80
		return w, SlotDecision{Warning: use.warning()}
	case percent >= 50 && w.Warned < 50:
		w.Warned = 50
		return w, SlotDecision{Warning: use.warning()}
	case percent < 40 && s.keepsUp():
		// This holds for most slots most of the time, and leaves nothing to remember.
		return SlotWatch{}, SlotDecision{}
	case percent < 40:
		w.Warned = 0
	}
	return w, SlotDecision{}
}

// slotUse sets one observation of a slot against its limits.
type slotUse struct {
	observation SlotObservation
	idle        time.Duration
	limits      tenants.Limits
}

func (u slotUse) walPercent() int {
	return int(float64(u.observation.RetainedWALBytes) * 100 / float64(u.limits.MaxWALBytes))
}

func (u slotUse) idlePercent() int { return int(float64(u.idle) * 100 / float64(u.limits.MaxSlotIdle)) }

// isHeldByApplication reports whether the WAL is kept for an open transaction, and not because the connector lags.
func (u slotUse) isHeldByApplication() bool {
	return u.observation.OldestTransaction != nil && tenants.Size(u.observation.LagBytes) < u.limits.MaxWALBytes/2
}

func (u slotUse) isOverBudget() bool {
	lagsTooFar := tenants.Size(u.observation.LagBytes) >= u.limits.MaxWALBytes
	keepsTooMuch := u.walPercent() >= 100 && !u.isHeldByApplication() && u.idle >= restartGrace
	return lagsTooFar || keepsTooMuch || u.idlePercent() >= 100
}

// cause describes the use of the nearer limit.
func (u slotUse) cause() string {
	if u.idlePercent() > u.walPercent() {
		return fmt.Sprintf("Nobody has drained the slot for %s, %d%% of maxSlotIdle (%s).",
			tenants.Duration(u.idle.Round(time.Second)), u.idlePercent(), u.limits.MaxSlotIdle)
	}
	return fmt.Sprintf("The source keeps %s of WAL for the slot, %d%% of maxWalBytes (%s).",
		tenants.Size(u.observation.RetainedWALBytes), u.walPercent(), u.limits.MaxWALBytes)
}

func (u slotUse) warning() string {
	if u.isHeldByApplication() && u.idlePercent() <= u.walPercent() {
		return fmt.Sprintf("%s The connector is not behind: the WAL is held by %s. "+
			"End that transaction; Headgate will not drop the slot for it.", u.cause(), u.observation.OldestTransaction)
	}
	return u.cause() + " At 100% Headgate drops the slot, and the connector needs a new copy. " +
		"Get it streaming, or raise the limit."
}

func (w SlotWatch) observe(s SlotObservation) SlotWatch {
	elapsed := s.At.Sub(w.SeenAt)
	if !w.SeenAt.IsZero() && elapsed > 0 {
		w.Idle += min(elapsed, 2*s.Interval)
		growth := (float64(s.LagBytes) - float64(w.LagBytes)) / elapsed.Seconds()
		weight := 1 - math.Exp(-elapsed.Seconds()/growthMemory.Seconds())
		if w.Growth < 1 { // A stall shows at its full rate at once.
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
	w.SeenAt = s.At
	w.Confirmed = s.Confirmed
	w.LagBytes = s.LagBytes
	return w
}

// InState corrects the watch for what a connector has done since the last sweep. A stream that runs is not idle.
// One that is about to run counts as running too, unless it has been idle for longer than a restart takes.
func (w SlotWatch) InState(state State, reading SlotReading) SlotWatch {
	running := state == Streaming || state == Snapshotting
	aboutToRun := state == Provisioning || state == Retrying
	if aboutToRun && w.Idle <= restartGrace {
		running = true
	}
	if running {
		w.Idle = 0
	}
	if (SlotObservation{SlotReading: reading, Running: running}).keepsUp() {
		w.Growth = 0
	}
	return w
}

// Budget says how long the slot has, if things go on as they are.
func (w SlotWatch) Budget(wal WAL, limits tenants.Limits) SlotBudget {
	budget := SlotBudget{
		MaxWALBytes:       limits.MaxWALBytes,
		MaxSlotIdle:       limits.MaxSlotIdle,
		IdleSeconds:       int64(w.Idle.Seconds()),
		WALBytesPerSecond: int64(min(w.Growth, 1<<53)),
	}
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
