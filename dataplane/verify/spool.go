package verify

import (
	"encoding/binary"
	"errors"
	"hash/maphash"
	"os"
)

const (
	// A comparison holds one bucket in memory at a time: about 40 MB for a hundred million keys.
	buckets    = 256
	bucketTail = 32 << 10

	// MaxSpoolBytes bounds the disk that one comparison takes.
	MaxSpoolBytes = 16 << 30
)

// ErrTooLarge says that a comparison has outgrown MaxSpoolBytes.
var ErrTooLarge = errors.New("the table and its topic have too many keys")

type entryKind uint8

const (
	inTable entryKind = iota
	put
	removed
	later // a record from after the point of comparison
)

// entry is one row or record, reduced to its key and a digest.
type entry struct {
	kind      entryKind
	partition int32
	offset    int64
	digest    uint64
	key       []byte
}

const entryHead = 1 + 4 + 8 + 8 + 4

// spool sorts entries into buckets by key, in one temporary file. It keeps their order within a bucket.
type spool struct {
	seed   maphash.Seed
	tails  [buckets][]byte
	blocks [buckets][]block
	file   *os.File
	size   int64
}

type block struct{ at, size int64 }

func (s *spool) add(e entry) error {
	i := maphash.Bytes(s.seed, e.key) % buckets
	tail := binary.LittleEndian.AppendUint32(append(s.tails[i], byte(e.kind)), uint32(e.partition))
	tail = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(tail, uint64(e.offset)), e.digest)
	if s.tails[i] = append(binary.LittleEndian.AppendUint32(tail, uint32(len(e.key))), e.key...); len(s.tails[i]) < bucketTail {
		return nil
	}
	if s.size > MaxSpoolBytes {
		return ErrTooLarge
	}
	if s.file == nil {
		file, err := os.CreateTemp("", "headgate-verify-")
		if err != nil {
			return err
		}
		// Without a name, the keys in it end with the process, however that ends.
		if s.file = file; os.Remove(file.Name()) != nil {
			return errors.New("the spool's name cannot be removed")
		}
	}
	n, err := s.file.Write(s.tails[i])
	s.blocks[i], s.size, s.tails[i] = append(s.blocks[i], block{s.size, int64(n)}), s.size+int64(n), s.tails[i][:0]
	return err
}

// read passes on a bucket's entries. A key is valid only during the call.
func (s *spool) read(i int, visit func(entry)) error {
	parse := func(data []byte) {
		for len(data) > 0 {
			end := entryHead + binary.LittleEndian.Uint32(data[21:])
			visit(entry{
				entryKind(data[0]), int32(binary.LittleEndian.Uint32(data[1:])), int64(binary.LittleEndian.Uint64(data[5:])),
				binary.LittleEndian.Uint64(data[13:]), data[entryHead:end],
			})
			data = data[end:]
		}
	}
	for _, b := range s.blocks[i] {
		data := make([]byte, b.size)
		if _, err := s.file.ReadAt(data, b.at); err != nil {
			return err
		}
		parse(data)
	}
	parse(s.tails[i])
	return nil
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}
