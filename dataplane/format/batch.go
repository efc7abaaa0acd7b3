// Package format turns changes into Kafka records, in Debezium's envelope.
package format

import (
	"unsafe"

	"github.com/headgate-cdc/headgate/tenants"
)

// Topic is where a table's records go.
type Topic struct {
	Name       string
	Partitions int32
	Compact    bool
	// Label, unless it is empty, is the name by which schemas and transforms know a table's topic.
	Label string
}

// ByKey is the partition of a record whose key chooses one.
const ByKey = -1

// Span is a part of a Batch's bytes. The zero Span is null.
type Span struct{ start, end uint32 }

// Header is a record header.
type Header struct {
	Name  string
	Value Span
}

// Record is one record of a Batch.
type Record struct {
	Topic      *Topic
	Partition  int32
	Key, Value Span
	// Millis is the record's timestamp. If it is 0, the record gets the time at which it is sent.
	Millis int64

	firstHeader, endHeader uint32
}

// Batch holds records in a few flat slices, so that a reused batch allocates nothing.
type Batch struct {
	Records []Record
	headers []Header
	data    []byte
}

// Bytes returns what a span holds. It is valid until the batch changes.
func (b *Batch) Bytes(s Span) []byte {
	if s == (Span{}) {
		return nil
	}
	return b.data[s.start:s.end:s.end]
}

// Headers returns a record's headers.
func (b *Batch) Headers(r *Record) []Header { return b.headers[r.firstHeader:r.endHeader] }

// Size returns the memory that the records take.
func (b *Batch) Size() int {
	recordBytes := len(b.Records) * int(unsafe.Sizeof(Record{}))
	headerBytes := len(b.headers) * int(unsafe.Sizeof(Header{}))
	return len(b.data) + recordBytes + headerBytes
}

// Capacity returns the memory that the batch keeps for keys and values, even when it is empty.
func (b *Batch) Capacity() int { return cap(b.data) }

// Batches is records in order, in several pieces.
type Batches []*Batch

// Size returns the memory that the records take.
func (batches Batches) Size() (size int) {
	for _, b := range batches {
		size += b.Size()
	}
	return size
}

// Tally is the size of records as consumers get them.
type Tally struct {
	tenants.Written
	// Largest is the size of the largest record.
	Largest int
}

// Tally counts the records, and the bytes of their keys, values and headers.
func (batches Batches) Tally() (tally Tally) {
	for _, b := range batches {
		tally.Events += int64(len(b.Records))
		for i := range b.Records {
			size := b.recordSize(&b.Records[i])
			tally.Bytes += int64(size)
			tally.Largest = max(tally.Largest, size)
		}
	}
	return tally
}

func (b *Batch) recordSize(r *Record) int {
	size := r.Key.size() + r.Value.size()
	for _, header := range b.Headers(r) {
		size += len(header.Name) + header.Value.size()
	}
	return size
}

// Mark is a place in a Batch between two changes. The zero Mark is its start.
type Mark struct{ records, headers, data int }

// End returns the place after the last record.
func (b *Batch) End() Mark { return Mark{len(b.Records), len(b.headers), len(b.data)} }

// Truncate drops what follows m.
func (b *Batch) Truncate(m Mark) {
	b.Records = b.Records[:m.records]
	b.headers = b.headers[:m.headers]
	b.data = b.data[:m.data]
}

// MoveTail moves what follows m to the end of another batch.
func (b *Batch) MoveTail(m Mark, to *Batch) {
	// These wrap around when the records move to a lower place, and adding them wraps back.
	dataShift := uint32(len(to.data) - m.data)
	headerShift := uint32(len(to.headers) - m.headers)
	shift := func(s Span) Span {
		if s == (Span{}) {
			return s
		}
		return Span{s.start + dataShift, s.end + dataShift}
	}
	to.data = append(to.data, b.data[m.data:]...)
	for _, h := range b.headers[m.headers:] {
		to.headers = append(to.headers, Header{h.Name, shift(h.Value)})
	}
	for _, r := range b.Records[m.records:] {
		r.Key = shift(r.Key)
		r.Value = shift(r.Value)
		r.firstHeader += headerShift
		r.endHeader += headerShift
		to.Records = append(to.Records, r)
	}
	b.Truncate(m)
}

// keep copies a text into the batch and returns its span. A nil text gives the null span.
func (b *Batch) keep(text []byte) Span {
	if text == nil {
		return Span{}
	}
	start := len(b.data)
	b.data = append(b.data, text...)
	return b.since(start)
}

// since returns the span of the bytes appended since start.
func (b *Batch) since(start int) Span { return Span{uint32(start), uint32(len(b.data))} }

func (s Span) size() int { return int(s.end - s.start) }
