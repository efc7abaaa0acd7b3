package secret

import (
	"bytes"
	"slices"
)

// LooksMadeUp reports whether a key has so few different bytes, or so long a repeat, that no random one of 32 bytes or more would.
func LooksMadeUp(key []byte) bool {
	const fewestKinds, longestRepeat = 8, 10
	for i := 0; i+longestRepeat < len(key); i++ {
		if bytes.Contains(key[i+1:], key[i:i+longestRepeat]) {
			return true
		}
	}
	return len(slices.Compact(slices.Sorted(slices.Values(key)))) < fewestKinds
}

// isText tells a phrase that was merely put in base64.
func isText(key []byte) bool {
	return !slices.ContainsFunc(key, func(b byte) bool { return b > '~' })
}
