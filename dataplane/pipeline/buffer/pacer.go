package buffer

import "time"

// Urgency says how soon a mark gets committed.
type Urgency int

// The urgencies.
const (
	unmarked Urgency = iota
	// Eventually is for a mere position. It is committed idleInterval after the last commit.
	Eventually
	// Soon is for when more is probably coming. It is committed within usualDelay, or in a backlog within MaxDelay.
	Soon
	// Promptly is for when the source has gone quiet. It is committed minInterval after the last commit.
	Promptly
)

const (
	// minInterval keeps a trickle from becoming one Kafka transaction for each row, which stores many times the bytes.
	minInterval = 25 * time.Millisecond
	usualDelay  = 100 * time.Millisecond
	// MaxDelay is the longest that marked records wait. A broker can take 20 ms to begin a transaction after the last,
	// so changes that are late anyway wait beyond usualDelay, for up to a tenth of their age.
	MaxDelay     = 500 * time.Millisecond
	idleInterval = 5 * time.Second
)

// pacer decides when the next commit is due.
type pacer struct {
	urgency Urgency
	// urgentSince is when the urgency last rose.
	urgentSince time.Time
	lastCommit  time.Time
	// oldest and newest are the times of the changes for which no commit has begun.
	oldest, newest time.Time
}

func (p *pacer) noteChange(at time.Time, hasRecords bool) {
	p.newest = at
	if p.oldest.IsZero() && hasRecords {
		p.oldest = at
	}
}

// raise reports whether the commit may now be due earlier.
func (p *pacer) raise(urgency Urgency) bool {
	if urgency <= p.urgency {
		return false
	}
	p.urgency = urgency
	p.urgentSince = time.Now()
	return true
}

func (p *pacer) noteCommit(recordsLeft bool) {
	p.urgency = unmarked
	p.lastCommit = time.Now()
	p.oldest = time.Time{}
	if recordsLeft {
		p.oldest = p.newest
	}
}

func (p *pacer) due() time.Time {
	switch {
	case p.urgency == Promptly:
		return p.lastCommit.Add(minInterval)
	case p.urgency != Soon:
		return p.lastCommit.Add(idleInterval)
	case p.oldest.IsZero():
		// The mark has no records, so newest is from an earlier commit and says nothing of a backlog.
		return p.urgentSince.Add(usualDelay)
	default:
		age := p.urgentSince.Sub(p.newest)
		return p.urgentSince.Add(min(max(usualDelay, age/10), MaxDelay))
	}
}
