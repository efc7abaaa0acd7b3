package format

import (
	"encoding/base64"
)

func appendBase64(dst, raw []byte) []byte {
	dst = append(dst, '"')
	dst = base64.StdEncoding.AppendEncode(dst, raw)
	return append(dst, '"')
}

// appendFloat quotes NaN and the infinities, for which JSON has no number.
func appendFloat(dst, text []byte) []byte {
	if len(text) == 0 || text[len(text)-1] > '9' {
		return appendQuoted(dst, text)
	}
	return append(dst, text...)
}

// appendQuoted is for text that never needs escaping.
func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	dst = append(dst, text...)
	return append(dst, '"')
}
