package pipeline

import (
	"slices"
	"time"

	"github.com/jackc/pglogrepl"
)

// unreadWAL tells how far the stream is behind while it brings no changes. The source can spend
// minutes on other tables' WAL, and a change of ours may be waiting beyond that.
type unreadWAL struct {
	// reached gives the stream's position. It is nil until a stream has been opened.
	reached func() pglogrepl.LSN
	// ends holds the measurements that the stream has not passed, oldest first.
	ends []walEnd
	// passedAt is the time of the last measurement that it has passed.
	passedAt time.Time
}

// walEnd is where the source's WAL ended at some time.
type walEnd struct {
	position pglogrepl.LSN
	at       time.Time
}

// mostWALEnds covers an hour of measurements. Beyond that, a new one replaces the newest.
const mostWALEnds = 1200

// add notes where the WAL ended at some time.
func (u *unreadWAL) add(position pglogrepl.LSN, at time.Time) {
	// An open transaction's WAL is written out in whole pages. The stream stops before a record that is thus cut in two.
	const page, cutRecord = 8 << 10, 32 << 10
	if position%page == 0 {
		position -= min(position, cutRecord)
	}
	// To pass this measurement is to pass all earlier ones, even those that a former primary had beyond it.
	u.ends = slices.DeleteFunc(u.ends, func(end walEnd) bool { return end.position >= position })
	u.ends = append(u.ends[:min(len(u.ends), mostWALEnds-1)], walEnd{position, at})
}

// readUpTo returns a time before which the stream has read all commits, or zero if none is known.
func (u *unreadWAL) readUpTo(now time.Time) time.Time {
	for len(u.ends) > 0 && u.reached != nil && u.ends[0].position <= u.reached() {
		u.passedAt = u.ends[0].at
		u.ends = u.ends[1:]
	}
	if len(u.ends) == 0 {
		return now
	}
	return u.passedAt
}

// follow takes the position of a stream that has just been opened.
func (m *monitor) follow(reached func() pglogrepl.LSN) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unread.reached = reached
}

// advanceCurrentAsOf needs the monitor's lock.
func (m *monitor) advanceCurrentAsOf() {
	read := m.unread.readUpTo(time.Now())
	if m.caughtUp && read.After(m.status.CurrentAsOf) {
		m.status.CurrentAsOf = read
	}
}
