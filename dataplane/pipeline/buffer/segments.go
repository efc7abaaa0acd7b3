package buffer

import (
	"slices"
	"sync"

	"github.com/headgate-cdc/headgate/dataplane/format"
)

// segmentBytes is the size at which a segment is full.
const segmentBytes = 32 << 10

// spareSegments is shared by all connectors, so that a quiet one holds no memory.
var spareSegments = sync.Pool{New: func() any { return new(format.Batch) }}

func newSegment() *format.Batch { return spareSegments.Get().(*format.Batch) }

// recycle drops any segment that a large record has stretched, since its next user would have no need of the room.
func recycle(batches format.Batches) {
	for _, b := range batches {
		if b.Capacity() <= 4*segmentBytes {
			b.Truncate(format.Mark{})
			spareSegments.Put(b)
		}
	}
}

// segments holds records in pieces of like size, so that it can grow and be cut without being copied.
type segments struct {
	full      format.Batches
	fullBytes int
	// last is nil until a record needs it.
	last *format.Batch
}

// place is between two changes in segments. The zero place is their start.
type place struct {
	// segment counts the full segments before the place.
	segment int
	within  format.Mark
}

// open returns the segment to add a change to. Then seal must be called.
func (s *segments) open() *format.Batch {
	if s.last == nil {
		s.last = newSegment()
	}
	return s.last
}

// seal reports whether the last segment has become full.
func (s *segments) seal() bool {
	size := s.last.Size()
	if size < segmentBytes {
		return false
	}
	s.full = append(s.full, s.last)
	s.fullBytes += size
	s.last = nil
	return true
}

func (s *segments) size() int {
	if s.last == nil {
		return s.fullBytes
	}
	return s.fullBytes + s.last.Size()
}

func (s *segments) end() place {
	if s.last == nil {
		return place{segment: len(s.full)}
	}
	return place{segment: len(s.full), within: s.last.End()}
}

// takeUpTo removes the records before a place, and returns them.
func (s *segments) takeUpTo(cut place) format.Batches {
	taken := slices.Clone(s.full[:cut.segment])
	s.full = slices.Delete(s.full, 0, cut.segment)

	// The cut may lie within what is now the first segment.
	switch {
	case cut.within == format.Mark{}:
	case len(s.full) == 0:
		taken = append(taken, s.last)
		s.last = splitOffTail(s.last, cut.within)
	default:
		taken = append(taken, s.full[0])
		s.full[0] = splitOffTail(s.full[0], cut.within)
		if s.full[0] == nil {
			s.full = slices.Delete(s.full, 0, 1)
		}
	}
	s.fullBytes = s.full.Size()
	return taken
}

// splitOffTail moves what follows a mark to a new segment. It returns nil if nothing does.
func splitOffTail(segment *format.Batch, at format.Mark) *format.Batch {
	if at == segment.End() {
		return nil
	}
	tail := newSegment()
	segment.MoveTail(at, tail)
	return tail
}
