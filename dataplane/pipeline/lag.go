package pipeline

import (
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

// unreadLog tells how far the stream is behind while it brings no changes. The source can spend minutes on the part
// of its log that is other tables', and a change of ours may be waiting beyond that.
type unreadLog struct {
	// readUpTo gives the stream's position. It is nil until a stream has been opened.
	readUpTo func() event.Position
	// ends holds the measurements that the stream has not passed, oldest first.
	ends []logEnd
	// passedAt is the time of the last measurement that it has passed.
	passedAt time.Time
}

// logEnd is where the source's log ended at some time.
type logEnd struct {
	position event.Position
	at       time.Time
}

// maxLogEnds covers an hour of measurements. Beyond that, a new one replaces the newest.
const maxLogEnds = 1200

func (u *unreadLog) add(position event.Position, at time.Time) {
	// To pass this measurement is to pass all earlier ones, even those that a former primary had beyond it.
	u.ends = slices.DeleteFunc(u.ends, func(end logEnd) bool { return end.position.Covers(position) })
	u.ends = u.ends[:min(len(u.ends), maxLogEnds-1)]
	u.ends = append(u.ends, logEnd{position, at})
}

// readAsOf returns a time before which the stream has read all commits, or zero if none is known.
func (u *unreadLog) readAsOf(now time.Time) time.Time {
	for len(u.ends) > 0 && u.readUpTo != nil && u.readUpTo().Covers(u.ends[0].position) {
		u.passedAt = u.ends[0].at
		u.ends = u.ends[1:]
	}
	if len(u.ends) == 0 {
		return now
	}
	return u.passedAt
}
