package tenants

import (
	"fmt"
	"slices"
)

// LossesFrom returns a sentence for each way in which going from old to l may delete records or drop a slot.
func (l Limits) LossesFrom(old Limits) (losses []string) {
	add := func(format string, args ...any) { losses = append(losses, fmt.Sprintf(format, args...)) }
	if l.Retention < old.Retention {
		add(
			"Retention falls from %s to %s. Older records will be deleted, read or not.",
			old.Retention.InWords(),
			l.Retention.InWords(),
		)
	}
	switch {
	case l.WhenFull == DropOldest && old.WhenFull != DropOldest:
		add("When storage is nearly full, the oldest records will be deleted, read or not.")
	case l.WhenFull == Reclaim && old.WhenFull == Pause:
		add("When storage is nearly full, records that every consumer group has read will be deleted.")
	case l.WhenFull == Reclaim && l.ReclaimAfter < old.ReclaimAfter:
		add(
			"Records that have been read may be deleted after %s, and no longer after %s.",
			l.ReclaimAfter.InWords(),
			old.ReclaimAfter.InWords(),
		)
	}
	if l.WhenFull != Pause && l.StorageBytes < old.StorageBytes {
		add("Storage falls from %s to %s. Records will be deleted to fit.", old.StorageBytes, l.StorageBytes)
	}
	if l.MaxWALBytes < old.MaxWALBytes {
		add(
			"A slot will be dropped, and its unsent changes lost, at %s of WAL, and no longer at %s.",
			l.MaxWALBytes,
			old.MaxWALBytes,
		)
	}
	if l.MaxSlotIdle < old.MaxSlotIdle {
		add(
			"An idle slot will be dropped, and its unsent changes lost, after %s, and no longer after %s.",
			l.MaxSlotIdle.InWords(),
			old.MaxSlotIdle.InWords(),
		)
	}
	return losses
}

// InForce returns the limits of a tenant that is on the plan and has no overrides.
func (p Plan) InForce() Limits { return DefaultLimits().With(p.Limits) }

// Losses returns what saving the plan may cost those of the tenants that are on it.
// It gives each sentence once, and only the first few.
func (p Plan) Losses(all []Tenant) (losses []string) {
	const most = 8
	for _, t := range all {
		if t.Plan != p.Name {
			continue
		}
		for _, loss := range p.InForce().With(t.Overrides).LossesFrom(t.Limits) {
			if len(losses) < most && !slices.Contains(losses, loss) {
				losses = append(losses, loss)
			}
		}
	}
	return losses
}

// LossesOf returns what a change of the tenant's overrides may cost it.
func (t Tenant) LossesOf(change LimitsChange) []string {
	return t.Inherited.With(t.Overrides.With(change)).LossesFrom(t.Limits)
}
