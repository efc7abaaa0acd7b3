package connectors

import (
	"strings"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/tenants"
)

// look is one sweep, some minutes after the last. Sizes are in percent of maxWalBytes.
type look struct {
	minutes, lag, retained int
	running, moved, held   bool
}

// judge returns a letter for each look: w for a warning, D for the drop, and . for nothing.
func judge(looks ...look) (string, SlotBudget) {
	limits := tenants.Limits{MaxWALBytes: 100 * tenants.GiB, MaxSlotIdle: tenants.Duration(10 * time.Minute)}
	var watch SlotWatch
	var story strings.Builder
	s := SlotObservation{At: time.Unix(1e9, 0), Interval: time.Minute}
	for _, l := range looks {
		s.At = s.At.Add(time.Duration(l.minutes) * time.Minute)
		s.Running = l.running
		s.WAL = WAL{LagBytes: int64(l.lag) << 30, RetainedWALBytes: int64(max(l.lag, l.retained)) << 30}
		if l.moved {
			s.Confirmed++
		}
		if l.held {
			s.OldestTransaction = &Transaction{PID: 7}
		}
		var decision SlotDecision
		watch, decision = watch.Judge(s, limits)
		switch {
		case decision.Drop != "":
			story.WriteByte('D')
		case decision.Warning != "":
			story.WriteByte('w')
		default:
			story.WriteByte('.')
		}
	}
	return story.String(), watch.Budget(s.WAL, limits)
}

func TestSweepWarnsAndDrops(t *testing.T) {
	idle, outage := look{minutes: 2}, look{minutes: 600}
	held, released := look{minutes: 1, retained: 300, held: true}, look{retained: 300}
	for name, c := range map[string]struct {
		looks []look
		want  string
	}{
		"growing WAL": {
			[]look{{lag: 49}, {lag: 50}, {lag: 79}, {lag: 80}, {lag: 99}, {lag: 100}},
			".w.w.D",
		},
		"a leap is warned of first": {[]look{{lag: 1}, {lag: 500}, {lag: 500}}, ".wD"},
		"a stream that cannot keep up": {
			[]look{{lag: 90, running: true}, {lag: 100, running: true, moved: true}},
			"wD",
		},
		"hovering is told once":          {[]look{{lag: 51}, {lag: 45}, {lag: 52}, {lag: 10}, {lag: 52}}, "w...w"},
		"idle":                           {[]look{idle, idle, idle, idle, idle, idle}, "...wwD"},
		"our own outage is not idleness": {[]look{idle, outage, outage}, "..."},
		"a slot that moves is not idle":  {[]look{idle, idle, idle, {minutes: 2, moved: true}, idle, idle}, "......"},
		"an open transaction":            {[]look{held, held, held, held}, "w..."},
		"a stream about to release its WAL": {
			[]look{released, released, {minutes: 5, retained: 300, running: true}},
			"w..",
		},
		"a stopped one that never will":       {[]look{released, {minutes: 1, retained: 300}}, "wD"},
		"an open transaction excuses not lag": {[]look{held, {lag: 100, retained: 300, held: true}}, "wD"},
	} {
		if got, _ := judge(c.looks...); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestTimeLeftIsTheNearerOfTheTwoLimits(t *testing.T) {
	for want, looks := range map[int64][]look{
		3 * 60: {{lag: 20}, {minutes: 1, lag: 40}},
		9 * 60: {{lag: 20}, {minutes: 1, lag: 21}},
	} {
		_, budget := judge(looks...)
		if budget.SecondsLeft == nil || *budget.SecondsLeft < want-1 || *budget.SecondsLeft > want {
			t.Errorf("got %+v, want %d s", budget, want)
		}
	}
	_, budget := judge(look{lag: 20}, look{minutes: 1, lag: 40}, look{minutes: 1, running: true})
	if budget.SecondsLeft != nil {
		t.Errorf("a stream that has caught up has %d s left", *budget.SecondsLeft)
	}
}

func TestStartedStreamIsNotToldOfADrop(t *testing.T) {
	for _, c := range []struct {
		state State
		idle  time.Duration
		told  bool
	}{
		{Streaming, time.Hour, false},
		{Snapshotting, time.Second, false},
		{Provisioning, time.Second, false},
		{Retrying, time.Second, false},
		{Retrying, time.Hour, true},
		{Paused, time.Second, true},
		{Blocked, time.Second, true},
	} {
		budget := SlotWatch{Idle: c.idle, Growth: 100}.InState(c.state, SlotReading{}).Budget(WAL{}, tenants.DefaultLimits())
		if told := budget.SecondsLeft != nil; told != c.told {
			t.Errorf("%s after %s idle: told is %t", c.state, c.idle, told)
		}
	}
}
