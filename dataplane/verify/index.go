package verify

import (
	"fmt"
	"hash/maphash"
	"maps"

	"github.com/headgate-cdc/headgate/internal/lib/spill"
)

const maxIndexBytes = 1 << 30

// Index gives the last row that a topic has for any key.
// It takes about 50 bytes of memory for each key, and keeps the rows on disk.
type Index struct {
	MaxKeys int

	rows  spill.File
	byKey map[uint64]indexed
}

// Keys returns how many keys the index holds.
func (x *Index) Keys() int { return len(x.byKey) }

type indexed struct {
	row          spill.Span
	partition    int32
	earlierRules bool
}

// AddRecord takes the topic's records, in order. Like Put, it fails with ErrTooLarge once the index is full.
func (x *Index) AddRecord(r Record) error {
	switch parts := r.content(); {
	case parts.truncate:
		maps.DeleteFunc(x.byKey, func(_ uint64, last indexed) bool { return last.partition == r.Partition })
	case parts.after.IsObject():
		return x.Put(r.Key, LastRow{[]byte(parts.after.Raw), r.Partition, r.EarlierRules})
	default:
		x.Remove(r.Key)
	}
	return nil
}

// Put sets a key's last row.
func (x *Index) Put(key []byte, last LastRow) error {
	if len(x.byKey) >= x.MaxKeys || x.rows.Size() > maxIndexBytes {
		return ErrTooLarge
	}
	if x.byKey == nil {
		x.byKey = map[uint64]indexed{}
	}
	span, err := x.rows.Append(last.JSON)
	if err != nil {
		return fmt.Errorf("write indexed row: %w", err)
	}
	x.byKey[maphash.Bytes(digestSeed, key)] = indexed{span, last.Partition, last.EarlierRules}
	return nil
}

// Remove says that a key has been deleted.
func (x *Index) Remove(key []byte) { delete(x.byKey, maphash.Bytes(digestSeed, key)) }

// Get returns a key's last row, whose JSON is nil if the topic has none.
func (x *Index) Get(key []byte) (LastRow, error) {
	last, found := x.byKey[maphash.Bytes(digestSeed, key)]
	if !found {
		return LastRow{}, nil
	}
	row, err := x.rows.Bytes(last.row)
	if err != nil {
		return LastRow{}, fmt.Errorf("read indexed row: %w", err)
	}
	return LastRow{JSON: row, Partition: last.partition, EarlierRules: last.earlierRules}, nil
}

// Clear empties the index, and frees the disk that it has taken.
func (x *Index) Clear() {
	x.rows.Close()
	x.byKey = nil
}
