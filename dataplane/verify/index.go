package verify

import (
	"hash/maphash"
	"maps"

	"github.com/headgate-cdc/headgate/internal/lib/spill"
)

const maxIndexBytes = 1 << 30

// Index gives the last row that a topic has for any key. It takes about 50 bytes of memory for each key, and disk for the rows.
type Index struct {
	MaxKeys int

	rows  spill.File
	byKey map[uint64]indexed
}

// Keys counts them.
func (x *Index) Keys() int { return len(x.byKey) }

type indexed struct {
	row          spill.Span
	partition    int32
	earlierRules bool
}

// AddRecord takes the topic's records, in order. Like Put, it fails with ErrTooLarge once the index is full.
func (x *Index) AddRecord(r Record) error {
	switch says := r.content(); {
	case says.truncate:
		maps.DeleteFunc(x.byKey, func(_ uint64, last indexed) bool { return last.partition == r.Partition })
	case says.after.IsObject():
		return x.Put(r.Key, LastRow{[]byte(says.after.Raw), r.Partition, r.EarlierRules})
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
	x.byKey[maphash.Bytes(digestSeed, key)] = indexed{span, last.Partition, last.EarlierRules}
	return err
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
	return LastRow{row, last.partition, last.earlierRules}, err
}

// Clear empties the index, and frees the disk that it has taken.
func (x *Index) Clear() {
	x.rows.Close()
	x.byKey = nil
}
