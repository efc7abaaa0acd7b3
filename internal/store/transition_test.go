package store

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/headgate-cdc/headgate/connectors"
)

// streaming is a connector that a worker runs, and of which nothing has been asked.
var streaming = lifecycle{
	Desired:           Running,
	Generation:        10,
	ReachedGeneration: 10,
	ResolvedRevision:  7,
	Provisioned:       true,
	State:             connectors.Streaming,
	Leased:            true,
}

// after applies events that must all apply.
func after(t *testing.T, l lifecycle, events ...event) lifecycle {
	t.Helper()
	for _, e := range events {
		var applied bool
		l, applied = transition(l, e)
		if !applied {
			t.Fatalf("%T%+v was ignored in the phase %s", e, e, l.phase())
		}
	}
	return l
}

func TestEachPhaseTakesPrecedenceOverThoseAfterIt(t *testing.T) {
	c := Connector{Desired: Running, Provisioned: true}
	for _, step := range []struct {
		set                          func()
		want                         Phase
		runnable, claimable, stopped bool
	}{
		{set: func() {}, want: PhaseRunning, runnable: true, claimable: true},
		{set: func() { c.Generation++ }, want: PhaseResuming, runnable: true},
		{set: func() { c.Reselect = true }, want: PhaseUpdating, runnable: true, claimable: true},
		{set: func() { c.Held = true }, want: PhaseHeld},
		{set: func() { c.Provisioned = false }, want: PhaseProvisioning},
		{set: func() { c.Rebuild = true }, want: PhaseClearing},
		{set: func() { c.DropReason = "It keeps too much." }, want: PhaseDroppingSlot, stopped: true},
		{set: func() { c.Suspended = true }, want: PhaseSuspended, stopped: true},
		{set: func() { c.Desired = Paused }, want: PhasePaused, stopped: true},
		{set: func() { c.Finished = true }, want: PhaseFinished, stopped: true},
		{set: func() { c.Gap = "The slot is gone." }, want: PhaseGap, stopped: true},
		{set: func() { c.Desired = Deleted }, want: PhaseDeleting},
	} {
		step.set()
		got := c.Phase()
		if got != step.want {
			t.Errorf("the phase is %s, not %s", got, step.want)
		}
		if got.Runnable() != step.runnable || got.claimable() != step.claimable || got.Stopped() != step.stopped {
			t.Errorf("%s: runnable %t, claimable %t, stopped %t", got, got.Runnable(), got.claimable(), got.Stopped())
		}
	}
}

func TestEventsLeadToTheirPhases(t *testing.T) {
	const gap = "The slot is gone."
	pause := desireChanged{Paused}
	for name, c := range map[string]struct {
		events []event
		want   Phase
		// generation is the one that the last event leaves.
		generation int64
	}{
		"a pause":                      {[]event{pause}, PhasePaused, 11},
		"a repeated pause":             {[]event{pause, pause}, PhasePaused, 11},
		"a resumption":                 {[]event{pause, desireChanged{Running}}, PhaseResuming, 12},
		"a finished resumption":        {[]event{pause, desireChanged{Running}, resumed{12}}, PhaseRunning, 12},
		"a suspension":                 {[]event{suspensionChanged{true}}, PhaseSuspended, 11},
		"a reinstated paused one":      {[]event{pause, suspensionChanged{true}, suspensionChanged{}}, PhasePaused, 13},
		"a changed spec":               {[]event{specChanged{}}, PhaseUpdating, 11},
		"a spec that hides more":       {[]event{specChanged{hold: true}}, PhaseHeld, 11},
		"a harmless change after that": {[]event{specChanged{hold: true}, specChanged{}}, PhaseHeld, 12},
		"a finished update":            {[]event{specChanged{true}, specResolved{}, resumed{11}}, PhaseRunning, 11},
		"republishing":                 {[]event{republishingRequested{}}, PhaseUpdating, 11},
		"wanted topics":                {[]event{topicsWanted{7}}, PhaseUpdating, 11},
		"tables that get topics":       {[]event{unroutedTablesFound{7}, tablesReselected{true}}, PhaseUpdating, 11},
		"tables that get none":         {[]event{unroutedTablesFound{7}, tablesReselected{}}, PhaseResuming, 11},
		"a slot that may stay":         {[]event{slotJudged{10, ""}}, PhaseRunning, 10},
		"a slot that must go":          {[]event{slotJudged{10, "Full."}}, PhaseDroppingSlot, 11},
		"a dropped slot":               {[]event{slotJudged{10, "Full."}, slotDropped{0, gap}}, PhaseGap, 11},
		"a gap":                        {[]event{gapFound{0, gap}}, PhaseGap, 11},
		"a resumption in a gap":        {[]event{pause, gapFound{0, gap}, desireChanged{Running}}, PhaseGap, 13},
		"a new epoch":                  {[]event{pause, gapFound{0, gap}, epochBegun{}}, PhaseClearing, 13},
		"a cleared epoch":              {[]event{epochBegun{}, epochCleared{11}}, PhaseProvisioning, 11},
		"a drain":                      {[]event{streamFinished{7}}, PhaseFinished, 11},
		"an attachment":                {[]event{streamFinished{7}, epochBegun{true}}, PhaseClearing, 12},
		"a forgotten stop":             {[]event{streamBarred{10}}, PhaseRunning, 11},
		"a deletion":                   {[]event{gapFound{0, gap}, deletionRequested{}}, PhaseDeleting, 12},
	} {
		t.Run(name, func(t *testing.T) {
			got := after(t, streaming, c.events...)
			if got.phase() != c.want || got.Generation != c.generation {
				t.Errorf("%s at generation %d, want %s at %d", got.phase(), got.Generation, c.want, c.generation)
			}
		})
	}
}

func TestLateOrMisplacedEventsAreIgnored(t *testing.T) {
	paused := after(t, streaming, desireChanged{Paused})
	deleting := after(t, streaming, deletionRequested{})
	updating := after(t, streaming, specChanged{})
	for name, c := range map[string]struct {
		from  lifecycle
		event event
	}{
		"resuming a deleted connector":          {deleting, desireChanged{Running}},
		"suspending a deleted connector":        {deleting, suspensionChanged{true}},
		"reinstating one that is not suspended": {streaming, suspensionChanged{false}},
		"a gap of an earlier epoch":             {after(t, streaming, epochBegun{}), gapFound{0, "Late."}},
		"a second gap":                          {after(t, streaming, gapFound{0, "First."}), gapFound{0, "Second."}},
		"a gap while the slot is dropped":       {after(t, paused, slotJudged{11, "Full."}), gapFound{0, "Gone."}},
		"a gap after a drain":                   {after(t, streaming, streamFinished{7}), gapFound{0, "Gone."}},
		"a gap during a deletion":               {deleting, gapFound{0, "Gone."}},
		"a decision on an older row":            {paused, slotJudged{10, "Full."}},
		"a drop that nobody asked for":          {streaming, slotDropped{0, "Gone."}},
		"a drain under an older resolved spec":  {streaming, streamFinished{6}},
		"a drain after a pause":                 {paused, streamFinished{7}},
		"a stop that a request explains":        {paused, streamBarred{10}},
		"topics wanted during an update":        {updating, topicsWanted{7}},
		"tables found under an older spec":      {streaming, unroutedTablesFound{6}},
		"a failure of a superseded step":        {paused, stepFailed{10, connectors.Blocked, "No."}},
		"a superseded clearing":                 {paused, epochCleared{10}},
		"a superseded stop":                     {paused, generationReached{10, connectors.Paused, ""}},
		"a superseded resumption":               {paused, resumed{10}},
	} {
		t.Run(name, func(t *testing.T) {
			got, applied := transition(c.from, c.event)
			if applied || got != c.from {
				t.Errorf("it led to %+v", got)
			}
		})
	}
}

func TestWorkflowLeavesTheStateOfARunningStreamToItsWorker(t *testing.T) {
	failure := stepFailed{11, connectors.Blocked, "A table is locked."}
	running := after(t, streaming, specChanged{}, failure)
	if running.State != connectors.Streaming || running.WorkflowError != failure.reason {
		t.Errorf("a running stream shows %s, with the error %q", running.State, running.WorkflowError)
	}
	held := after(t, streaming, specChanged{hold: true}, failure)
	if held.State != connectors.Blocked || held.Reason != failure.reason {
		t.Errorf("a held stream shows %s: %q", held.State, held.Reason)
	}

	if state := after(t, running, resumed{11}).State; state != connectors.Streaming {
		t.Errorf("a stream that never stopped shows %s", state)
	}
	held.Leased = false
	if got := after(t, held, resumed{11}); got.State != connectors.Retrying || got.WorkflowError != "" {
		t.Errorf("a stream without a worker shows %s, with the error %q", got.State, got.WorkflowError)
	}
}

func TestRepeatedDeletionOnlyWidens(t *testing.T) {
	got := after(t, streaming, deletionRequested{deleteTopics: true}, deletionRequested{abandonSource: true})
	if !got.DeleteTopics || !got.AbandonSource {
		t.Errorf("got %+v", got)
	}
}

func TestSerialsFollowTheClock(t *testing.T) {
	restored := streaming
	restored.Clock = 5000
	got := after(t, restored, specChanged{}, epochBegun{})
	if got.SpecRevision != 5000 || got.Generation != 5001 || got.Epoch != 5000 {
		t.Errorf("revision %d, generation %d, epoch %d", got.SpecRevision, got.Generation, got.Epoch)
	}
}

func TestNoEventLetsAWorkerRunPastAGap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, _ := transition(streaming, gapFound{0, "The slot is gone."})
		for range 20 {
			flag := rapid.Bool().Draw(t, "flag")
			e := rapid.SampledFrom([]event{
				desireChanged{Running},
				desireChanged{Paused},
				suspensionChanged{flag},
				specChanged{flag},
				republishingRequested{},
				slotJudged{l.Generation, "Full."},
				slotDropped{l.Epoch, "Dropped."},
				streamBarred{l.Generation},
				topicsWanted{l.ResolvedRevision},
				epochCleared{l.Generation},
				tablesReselected{flag},
				specResolved{},
				resumed{l.Generation},
			}).Draw(t, "event")
			l, _ = transition(l, e)
			if l.phase() != PhaseGap || l.Gap != "The slot is gone." {
				t.Fatalf("%T led to %s, with the gap %q", e, l.phase(), l.Gap)
			}
		}
	})
}
