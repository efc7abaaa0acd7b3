package verify

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"

	"github.com/headgate-cdc/headgate/internal/lib/spill"
)

const (
	// A comparison holds one bucket in memory at a time: about 70 MB for a hundred million keys.
	buckets    = 256
	bucketTail = 32 << 10

	// MaxSpoolBytes bounds the disk that the keys and digests of one comparison take.
	MaxSpoolBytes = 16 << 30
)

// ErrTooLarge says that a comparison or an index has outgrown its bounds.
var ErrTooLarge = errors.New("the table and its topic have too many keys")

type entryKind uint8

const (
	inTable              entryKind = iota // a row of the table
	put                                   // a record that has a row
	putUnderEarlierRules                  // the same, but perhaps written under other masks
	removed                               // a record that removes a row
	later                                 // a record from after the point of comparison
)

// entry is one row or record, reduced to its key and a digest.
type entry struct {
	kind      entryKind
	partition int32
	offset    int64
	digest    uint64
	// row is where the whole row is retained. Its At is notRetained if only its size is known.
	row spill.Span
	key []byte
}

const notRetained = -1

// spool sorts entries into buckets by key, in one temporary file. It keeps their order within a bucket.
type spool struct {
	tails  [buckets][]byte
	blocks [buckets][]spill.Span
	file   spill.File
}

func (s *spool) add(e entry) error {
	i := maphash.Bytes(digestSeed, e.key) % buckets
	tail := binary.LittleEndian.AppendUint64(s.tails[i], e.digest)
	numbers := [...]int64{int64(e.kind), int64(e.partition), e.offset, e.row.At, e.row.Size, int64(len(e.key))}
	for _, number := range numbers {
		tail = binary.AppendVarint(tail, number)
	}
	tail = append(tail, e.key...)
	s.tails[i] = tail
	if len(tail) < bucketTail {
		return nil
	}
	if s.file.Size() > MaxSpoolBytes {
		return ErrTooLarge
	}
	block, err := s.file.Append(tail)
	if err != nil {
		return fmt.Errorf("write spool: %w", err)
	}
	s.blocks[i] = append(s.blocks[i], block)
	s.tails[i] = tail[:0]
	return nil
}

// read passes on a bucket's entries. A key is valid only during the call.
func (s *spool) read(bucket int, visit func(entry)) error {
	for _, block := range s.blocks[bucket] {
		data, err := s.file.Bytes(block)
		if err != nil {
			return fmt.Errorf("read spool: %w", err)
		}
		parseEntries(data, visit)
	}
	parseEntries(s.tails[bucket], visit)
	return nil
}

func parseEntries(data []byte, visit func(entry)) {
	next := func() int64 {
		number, size := binary.Varint(data)
		data = data[size:]
		return number
	}
	for len(data) > 0 {
		e := entry{digest: binary.LittleEndian.Uint64(data)}
		data = data[8:]
		e.kind = entryKind(next())
		e.partition = int32(next())
		e.offset = next()
		e.row = spill.Span{At: next(), Size: next()}
		keySize := next()
		e.key = data[:keySize]
		data = data[keySize:]
		visit(e)
	}
}
