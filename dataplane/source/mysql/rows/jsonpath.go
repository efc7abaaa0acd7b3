package rows

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"
)

// pathLeg is one step of a JSON path: .key, ."a key", [3] or [last-3].
type pathLeg struct {
	isKey, isFromEnd bool
	// key is escaped as in a document, and has no quotes.
	key   []byte
	index int
}

// cutLeg reads the first leg of a path that is not empty.
func cutLeg(path []byte) (leg pathLeg, rest []byte, isValid bool) {
	switch {
	case bytes.HasPrefix(path, []byte(`."`)):
		end := skipString(path, 1)
		key, isClosed := bytes.CutSuffix(path[2:end], []byte(`"`))
		return pathLeg{isKey: true, key: key}, path[end:], isClosed
	case path[0] == '.':
		length := bytes.IndexAny(path[1:], ".[")
		if length < 0 {
			length = len(path) - 1
		}
		return pathLeg{isKey: true, key: path[1 : 1+length]}, path[1+length:], true
	case path[0] == '[':
		inside, rest, isClosed := bytes.Cut(path[1:], []byte("]"))
		inside, leg.isFromEnd = bytes.CutPrefix(inside, []byte("last"))
		if leg.isFromEnd && len(inside) == 0 {
			return leg, rest, isClosed
		}
		index, err := strconv.ParseUint(string(bytes.TrimPrefix(inside, []byte("-"))), 10, 32)
		leg.index = int(index)
		return leg, rest, isClosed && err == nil
	default:
		return leg, nil, false
	}
}

// compareKeys orders two escaped keys as MySQL orders an object's members: by length, and then by their bytes.
func compareKeys(a, b []byte) int {
	order := 0
	for len(a) > 0 && len(b) > 0 {
		var fromA, fromB byte
		fromA, a = cutUnescaped(a)
		fromB, b = cutUnescaped(b)
		order = cmp.Or(order, cmp.Compare(fromA, fromB))
	}
	return cmp.Or(cmp.Compare(len(a), len(b)), order)
}

// cutUnescaped returns the first byte that a text stands for. MySQL writes \u only for control characters.
func cutUnescaped(text []byte) (first byte, rest []byte) {
	const (
		letters, controls = "bfnrt", "\b\f\n\r\t"
		longEscape        = len(`\u0000`)
	)
	if text[0] != '\\' || len(text) == 1 {
		return text[0], text[1:]
	}
	if text[1] == 'u' && len(text) >= longEscape {
		code, _ := strconv.ParseUint(string(text[2:longEscape]), 16, 8)
		return byte(code), text[longEscape:]
	}
	if i := strings.IndexByte(letters, text[1]); i >= 0 {
		return controls[i], text[2:]
	}
	return text[1], text[2:]
}
