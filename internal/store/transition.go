package store

import "github.com/headgate-cdc/headgate/connectors"

// lifecycle is the part of a connector that its state machine reads and changes.
//
// Three parties change it. Requests say what is wanted, workers and schedules report what they have found, and the
// connector's workflow reports what it has done. Each change is an event, and transition is the one function that
// applies events. It does no I/O: Queries.applyEvent locks the row, calls it, and stores the result with its phase.
//
// An event that gives the workflow something to do raises Generation. The workflow sets ReachedGeneration to match
// when it has done that. Whoever reports on earlier work names the generation, epoch or revision that it worked
// under, and the event is ignored if the connector has moved on since.
type lifecycle struct {
	Desired Desired
	// DeleteTopics and AbandonSource say how far a deletion goes.
	DeleteTopics  bool
	AbandonSource bool

	Generation        int64
	ReachedGeneration int64
	// Epoch rises when the connector starts again with a new slot, after a gap or a drain.
	Epoch int64
	// SpecRevision is the generation at which the spec was last changed.
	SpecRevision int64
	// ResolvedRevision is the generation at which the resolved spec was last saved.
	ResolvedRevision int64

	// Provisioned says that everything this epoch needs has been made.
	Provisioned bool
	// Suspended is a copy of the tenant's flag.
	Suspended bool
	// Gap, unless it is empty, says why changes may have been lost.
	Gap string
	// DropReason, unless it is empty, says why the sweep wants the slot dropped.
	DropReason string
	// Attached says that this epoch goes on from a drain.
	Attached bool
	// Rebuild says that the previous epoch's slot and publication have yet to be dropped.
	Rebuild bool
	// Finished says that the connector is drained, or has taken the snapshot that was its only purpose.
	Finished bool
	// Outdated says that the resolved spec has yet to follow the spec and the topics.
	Outdated bool
	// Held says that the connector must not run while it is Outdated.
	Held bool
	// Reselect says that the spec may match tables that have no topic.
	Reselect bool

	// State, Reason and RowData are what the status shows. While the connector is runnable, its worker writes them.
	State   connectors.State
	Reason  string
	RowData string
	// WorkflowError says why the workflow makes no progress.
	WorkflowError string

	// Leased and Clock are only read. Leased says that a worker holds the connector. Clock is the database's time in
	// milliseconds: serial numbers follow it, so that none is used twice after the database has been restored.
	Leased bool
	Clock  int64
}

// An event is something that has happened to a connector.
type event interface {
	// apply changes the lifecycle. It returns false if the event is out of date or out of place.
	apply(*lifecycle) bool
}

// transition returns the lifecycle after an event. If the event does not apply, it returns it unchanged, and false.
func transition(before lifecycle, e event) (lifecycle, bool) {
	after := before
	if !e.apply(&after) {
		return before, false
	}
	return after, true
}

func (l *lifecycle) nextSerial(latest int64) int64 { return max(latest+1, l.Clock) }

func (l *lifecycle) raiseGeneration() { l.Generation = l.nextSerial(l.Generation) }

func (l *lifecycle) show(state connectors.State, reason string) {
	l.State = state
	l.Reason = reason
	l.RowData = ""
}

// desireChanged is a request to pause or to resume.
type desireChanged struct{ desired Desired }

func (e desireChanged) apply(l *lifecycle) bool {
	if l.phase() == PhaseDeleting {
		return false
	}
	if l.Desired != e.desired {
		l.Desired = e.desired
		l.raiseGeneration()
	}
	return true
}

// deletionRequested is a request to delete. Repeating it can only widen the deletion.
type deletionRequested struct{ deleteTopics, abandonSource bool }

func (e deletionRequested) apply(l *lifecycle) bool {
	l.Desired = Deleted
	l.DeleteTopics = l.DeleteTopics || e.deleteTopics
	l.AbandonSource = l.AbandonSource || e.abandonSource
	l.show(connectors.Deleting, "Whatever Headgate has made for it is being removed.")
	l.raiseGeneration()
	return true
}

// suspensionChanged means that the operator has suspended or reinstated the tenant.
type suspensionChanged struct{ suspended bool }

func (e suspensionChanged) apply(l *lifecycle) bool {
	if l.phase() == PhaseDeleting || l.Suspended == e.suspended {
		return false
	}
	l.Suspended = e.suspended
	l.raiseGeneration()
	return true
}

// specChanged is a request that replaces the spec. With hold, the stream stops until the change has been carried out.
type specChanged struct{ hold bool }

func (e specChanged) apply(l *lifecycle) bool {
	if e.hold && l.phase().Runnable() {
		l.State = connectors.Provisioning
		l.Reason = ""
	}
	if e.hold && l.Provisioned {
		l.Held = true
	}
	l.Outdated = true
	l.Reselect = false // The request has just selected the tables.
	l.raiseGeneration()
	l.SpecRevision = l.Generation
	return true
}

// republishingRequested is a request to select and publish the tables again, under the same spec.
type republishingRequested struct{}

func (republishingRequested) apply(l *lifecycle) bool {
	l.Outdated = true
	l.Reselect = true
	l.raiseGeneration()
	return true
}

// epochBegun starts the connector again with a new slot, which is the only way out of a gap or a finished state.
type epochBegun struct{ attached bool }

func (e epochBegun) apply(l *lifecycle) bool {
	l.Epoch = l.nextSerial(l.Epoch)
	l.Attached = e.attached
	l.Desired = Running
	l.Rebuild = true
	l.Provisioned = false
	l.Gap = ""
	l.DropReason = ""
	l.Finished = false
	l.Held = false
	l.Reselect = false
	l.WorkflowError = ""
	l.show(connectors.Provisioning, "")
	l.raiseGeneration()
	return true
}

// gapFound means that a worker or a schedule has found that changes may have been lost.
type gapFound struct {
	epoch int64
	gap   string
}

func (e gapFound) apply(l *lifecycle) bool {
	phase := l.phase()
	cannotGoOn := phase == PhaseDeleting || phase == PhaseGap || phase == PhaseFinished
	// A slot that is being dropped on purpose gets its own gap, with a better explanation.
	if l.Epoch != e.epoch || cannotGoOn || l.DropReason != "" {
		return false
	}
	l.Gap = e.gap
	l.raiseGeneration()
	return true
}

// slotJudged is the sweep's decision on a slot. Its dropReason is empty if the slot may stay.
type slotJudged struct {
	generation int64
	dropReason string
}

func (e slotJudged) apply(l *lifecycle) bool {
	if l.Generation != e.generation {
		return false
	}
	l.DropReason = e.dropReason
	if e.dropReason != "" {
		l.raiseGeneration()
	}
	return true
}

// streamFinished means that a worker has completed a drain, or the snapshot that was the connector's only purpose.
type streamFinished struct{ revision int64 }

func (e streamFinished) apply(l *lifecycle) bool {
	if l.ResolvedRevision != e.revision || !l.phase().Runnable() {
		return false
	}
	l.Finished = true
	l.raiseGeneration()
	return true
}

// streamBarred means that a worker was refused by a stop record in the checkpoint topic. If the connector is still
// runnable at that worker's generation, no request that the database knows of wrote the record: the database has been
// restored to an earlier time. A higher generation lets the connector run again, and needs nothing of the workflow.
type streamBarred struct{ generation int64 }

func (e streamBarred) apply(l *lifecycle) bool {
	if l.Generation != e.generation || !l.phase().Runnable() {
		return false
	}
	settled := l.ReachedGeneration == l.Generation
	l.raiseGeneration()
	if settled {
		l.ReachedGeneration = l.Generation
	}
	return true
}

// takesWorkerRequests reports whether a worker that runs that resolved spec may ask for a change to it.
func (l *lifecycle) takesWorkerRequests(revision int64) bool {
	return l.ResolvedRevision == revision && l.ReachedGeneration == l.Generation && l.phase().Runnable()
}

// unroutedTablesFound means that a worker has seen tables which match the spec and have no topic.
type unroutedTablesFound struct{ revision int64 }

func (e unroutedTablesFound) apply(l *lifecycle) bool {
	if !l.takesWorkerRequests(e.revision) {
		return false
	}
	l.Reselect = true
	l.raiseGeneration()
	return true
}

// topicsWanted means that a worker waits for topics which the spec's transforms have chosen.
type topicsWanted struct{ revision int64 }

func (e topicsWanted) apply(l *lifecycle) bool {
	if !l.takesWorkerRequests(e.revision) {
		return false
	}
	l.Outdated = true
	l.raiseGeneration()
	return true
}

// stepFailed means that a step of the workflow has failed, or is waiting.
type stepFailed struct {
	generation int64
	state      connectors.State
	reason     string
}

func (e stepFailed) apply(l *lifecycle) bool {
	if l.Generation != e.generation {
		return false
	}
	l.WorkflowError = e.reason
	if !l.phase().Runnable() { // Otherwise the state is its worker's to report.
		l.show(e.state, e.reason)
	}
	return true
}

// slotDropped means that the workflow has dropped the slot for the sweep.
type slotDropped struct {
	epoch int64
	gap   string
}

func (e slotDropped) apply(l *lifecycle) bool {
	if l.Epoch != e.epoch || l.DropReason == "" {
		return false
	}
	l.DropReason = ""
	if l.Gap == "" {
		l.Gap = e.gap
	}
	return true
}

// epochCleared means that the workflow has dropped the previous epoch's slot and publication.
type epochCleared struct{ generation int64 }

func (e epochCleared) apply(l *lifecycle) bool {
	if l.Generation != e.generation {
		return false
	}
	l.Rebuild = false
	return true
}

// tablesReselected means that the workflow has looked for tables without a topic.
type tablesReselected struct{ changed bool }

func (e tablesReselected) apply(l *lifecycle) bool {
	l.Reselect = false
	l.Outdated = l.Outdated || e.changed
	return true
}

// specResolved means that the workflow has saved a resolved spec, and that everything which it names exists.
type specResolved struct{}

func (specResolved) apply(l *lifecycle) bool {
	l.Provisioned = true
	l.Outdated = false
	l.Held = false
	l.ResolvedRevision = l.Generation
	return true
}

// generationReached means that the workflow has provisioned or stopped the connector, and leaves it in that state.
type generationReached struct {
	generation int64
	state      connectors.State
	reason     string
}

func (e generationReached) apply(l *lifecycle) bool {
	if l.Generation != e.generation {
		return false
	}
	l.ReachedGeneration = l.Generation
	l.WorkflowError = ""
	l.show(e.state, e.reason)
	return true
}

// resumed means that the workflow lets workers lease the connector again.
type resumed struct{ generation int64 }

func (e resumed) apply(l *lifecycle) bool {
	if l.Generation != e.generation {
		return false
	}
	l.ReachedGeneration = l.Generation
	l.WorkflowError = ""
	// A stream that never stopped keeps its state, and so does one that has yet to start for the first time.
	if !l.Leased && l.State != connectors.Provisioning {
		l.State = connectors.Retrying
		l.Reason = "It waits for a worker."
	}
	return true
}
