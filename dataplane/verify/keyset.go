package verify

import "hash/maphash"

// keySetBits gives a set of a million keys one false member in thirty, in 4 MiB.
const keySetBits = 1 << 25

// KeySet is a set of keys in bounded memory: a Bloom filter with one hash. It may seem to hold a key that was never
// added. Each set has its own seed, so two sets are wrong about different keys. The zero KeySet is empty.
type KeySet struct {
	seed  maphash.Seed
	words []uint64
}

// Add adds a key.
func (s *KeySet) Add(key []byte) {
	if s.words == nil {
		s.seed = maphash.MakeSeed()
		s.words = make([]uint64, keySetBits/64)
	}
	bit := maphash.Bytes(s.seed, key) % keySetBits
	s.words[bit/64] |= 1 << (bit % 64)
}

// MayHave is true of every key that was added.
func (s *KeySet) MayHave(key []byte) bool {
	if s.words == nil {
		return false
	}
	bit := maphash.Bytes(s.seed, key) % keySetBits
	return s.words[bit/64]&(1<<(bit%64)) != 0
}
