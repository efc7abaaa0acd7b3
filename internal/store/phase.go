package store

// Phase is where a connector is in its life. It says what its workflow has to do, and whether a worker may run it.
//
// A connector's row holds independent facts, several of which can be true at once: a paused connector may also have
// a gap, and a spec that its topics have yet to follow. The phase names the fact that decides what happens next.
// The others stay in the row, and take effect when that one has gone.
//
// The phase is not the state that the API shows. That is what a worker or a workflow last reported.
type Phase string

// The phases, in their order of precedence.
const (
	// PhaseDeleting lasts until the workflow has removed the connector. No other phase follows it.
	PhaseDeleting Phase = "deleting"
	// PhaseGap means that changes may have been lost. Only a new epoch ends it.
	PhaseGap Phase = "gap"
	// PhaseFinished means that the connector is drained, or has taken the snapshot that was its only purpose.
	PhaseFinished Phase = "finished"
	// PhasePaused means that it was paused by request.
	PhasePaused Phase = "paused"
	// PhaseSuspended means that the operator has suspended its tenant.
	PhaseSuspended Phase = "suspended"
	// PhaseDroppingSlot means that the sweep wants its slot dropped to protect the source. A gap follows.
	PhaseDroppingSlot Phase = "dropping-slot"
	// PhaseClearing means that the slot and publication of the previous epoch have yet to be dropped.
	PhaseClearing Phase = "clearing"
	// PhaseProvisioning means that this epoch's topics, publication, slot and first checkpoint are being made.
	PhaseProvisioning Phase = "provisioning"
	// PhaseHeld is PhaseUpdating with the stream stopped, because it would send what the changed spec forbids.
	PhaseHeld Phase = "held"
	// PhaseUpdating means that the topics and the publication have yet to follow the spec.
	// The stream goes on meanwhile, under the resolved spec that it has.
	PhaseUpdating Phase = "updating"
	// PhaseResuming means that nothing stops the connector, but its workflow has yet to see the latest request.
	PhaseResuming Phase = "resuming"
	// PhaseRunning means that the workflow has nothing to do, and that a worker should be running the connector.
	PhaseRunning Phase = "running"
)

// phase is the only place where the flags are given their meaning. Queries read its result from the column phase.
func (l lifecycle) phase() Phase {
	switch {
	case l.Desired == Deleted:
		return PhaseDeleting
	case l.Gap != "":
		return PhaseGap
	case l.Finished:
		return PhaseFinished
	case l.Desired == Paused:
		return PhasePaused
	case l.Suspended:
		return PhaseSuspended
	case l.DropReason != "":
		return PhaseDroppingSlot
	case l.Rebuild:
		return PhaseClearing
	case !l.Provisioned:
		return PhaseProvisioning
	case l.Held:
		return PhaseHeld
	case l.Outdated || l.Reselect:
		return PhaseUpdating
	case l.ReachedGeneration < l.Generation:
		return PhaseResuming
	default:
		return PhaseRunning
	}
}

// Phase returns the phase that the connector's flags put it in.
func (c Connector) Phase() Phase {
	return lifecycle{
		Desired:           c.Desired,
		Generation:        c.Generation,
		ReachedGeneration: c.ReachedGeneration,
		Provisioned:       c.Provisioned,
		Suspended:         c.Suspended,
		Gap:               c.Gap,
		DropReason:        c.DropReason,
		Rebuild:           c.Rebuild,
		Finished:          c.Finished,
		Outdated:          c.Outdated,
		Held:              c.Held,
		Reselect:          c.Reselect,
	}.phase()
}

// Settled reports whether the connector's workflow has carried out the latest request.
func (c Connector) Settled() bool { return c.ReachedGeneration == c.Generation }

// Runnable reports whether a worker that holds the connector's lease may run it.
func (p Phase) Runnable() bool {
	return p == PhaseUpdating || p == PhaseResuming || p == PhaseRunning
}

// claimable reports whether a worker may take a free lease. It may not while the connector is resuming, because the
// workflow may still be stopping it for an earlier request. An update can take long, and must not keep it waiting.
func (p Phase) claimable() bool { return p == PhaseUpdating || p == PhaseRunning }

// Stopped reports whether the connector is to stand still until someone or something lets it go on.
func (p Phase) Stopped() bool {
	switch p {
	case PhaseGap, PhaseFinished, PhasePaused, PhaseSuspended, PhaseDroppingSlot:
		return true
	default:
		return false
	}
}

// Updating reports whether the workflow has to bring the topics and the publication in line with the spec.
func (p Phase) Updating() bool { return p == PhaseHeld || p == PhaseUpdating }
