package pgdb

import "testing"

func TestLocatorFollowsAFailoverButNeverGoesBack(t *testing.T) {
	var l locator
	for _, step := range []struct {
		what   string
		best   serverAnswer
		chosen int
		moved  bool
	}{
		{"the first poll", serverAnswer{server: 1, timeline: 1}, 1, false},
		{"only a standby answers", serverAnswer{server: 0, timeline: inRecovery}, 1, false},
		{"the standby is promoted", serverAnswer{server: 0, timeline: 2}, 0, true},
		{"only the former primary answers", serverAnswer{server: 1, timeline: 1}, 0, false},
	} {
		l.moved = false
		l.choose(step.best)
		if l.chosen != step.chosen || l.moved != step.moved {
			t.Errorf("%s: the choice is %d, and moved is %t", step.what, l.chosen, l.moved)
		}
	}
}
