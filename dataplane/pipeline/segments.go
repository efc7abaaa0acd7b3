package pipeline

import (
	"slices"
	"sync"

	"github.com/headgate-cdc/headgate/dataplane/format"
)

// segmentBytes is the size at which a segment is full.
const segmentBytes = 32 << 10

// spareSegments is shared, so that a quiet connector holds no buffer.
var spareSegments = sync.Pool{New: func() any { return new(format.Batch) }}

// recycle keeps no segment that a large record has stretched, which would come to a connector that has no use for the room.
func recycle(batches format.Batches) {
	for _, b := range batches {
		if b.Capacity() <= 4*segmentBytes {
			b.Truncate(format.Mark{})
			spareSegments.Put(b)
		}
	}
}

// segments holds records in pieces of like size, so that it grows and is cut without being copied.
type segments struct {
	full      format.Batches
	fullBytes int
	// last is nil until a record needs it.
	last *format.Batch
}

// place is one between two changes in segments. The zero place is their start.
type place struct {
	full   int
	within format.Mark
}

// open returns the segment to add a change to. Then seal must be called.
func (s *segments) open() *format.Batch {
	if s.last == nil {
		s.last = spareSegments.Get().(*format.Batch)
	}
	return s.last
}

// seal reports whether the last segment has become full.
func (s *segments) seal() bool {
	size := s.last.Size()
	if size >= segmentBytes {
		s.full, s.fullBytes, s.last = append(s.full, s.last), s.fullBytes+size, nil
	}
	return size >= segmentBytes
}

func (s *segments) size() int {
	if s.last == nil {
		return s.fullBytes
	}
	return s.fullBytes + s.last.Size()
}

func (s *segments) end() place {
	if s.last == nil {
		return place{full: len(s.full)}
	}
	return place{len(s.full), s.last.End()}
}

// takeUpTo removes the records before a place, and returns them.
func (s *segments) takeUpTo(cut place) format.Batches {
	taken := slices.Clone(s.full[:cut.full])
	s.full = slices.Delete(s.full, 0, cut.full)
	if cut.within != (format.Mark{}) {
		at := &s.last
		if len(s.full) > 0 {
			at = &s.full[0]
		}
		head := *at
		if taken, *at = append(taken, head), nil; cut.within != head.End() {
			*at = spareSegments.Get().(*format.Batch)
			head.MoveTail(cut.within, *at)
		}
		s.full = slices.DeleteFunc(s.full, func(b *format.Batch) bool { return b == nil })
	}
	s.fullBytes = s.full.Size()
	return taken
}
