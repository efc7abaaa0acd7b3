package secret

import (
	"bytes"
	"slices"
)

// LooksMadeUp reports whether a key of 32 bytes or more cannot be random, because it repeats a long run of bytes
// or has very few different ones.
func LooksMadeUp(key []byte) bool {
	const minDistinctBytes, runLength = 8, 10
	for i := 0; i+runLength < len(key); i++ {
		if bytes.Contains(key[i+1:], key[i:i+runLength]) {
			return true
		}
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(key)))
	return len(distinct) < minDistinctBytes
}

// isText reports whether a key is all ASCII, as is a phrase that was merely encoded in base64.
func isText(key []byte) bool {
	return !slices.ContainsFunc(key, func(b byte) bool { return b > '~' })
}
