package web

// tone is a CSS class that colors something by what it means.
type tone string

const (
	good    tone = "good"
	busy    tone = "busy"
	wary    tone = "wary"
	bad     tone = "bad"
	neutral tone = "neutral"
)

// toneOf returns the tone for the state of a connector, tenant, worker, check, verification or record.
func toneOf[State ~string](state State) tone {
	switch state {
	case "streaming", "active", "equal", "repaired", "live", "in-use", "pass", "insert", "delivered":
		return good
	case "provisioning", "snapshotting", "checking", "running", "update":
		return busy
	case "throttled", "retrying", "suspended", "inconclusive", "warn", "truncate":
		return wary
	case "blocked", "needs-copy", "dropped", "different", "silent", "fail", "delete", "failing":
		return bad
	default:
		return neutral
	}
}

// toneOfPercent returns the tone for how much of a limit is used.
func toneOfPercent(percent int) tone {
	switch {
	case percent >= 100:
		return bad
	case percent >= 80:
		return wary
	default:
		return busy
	}
}
