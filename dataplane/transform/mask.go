package transform

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"unicode/utf8"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
)

var stars = bytes.Repeat([]byte("*"), 255)

// masker hides values. What it returns is valid until reset.
type masker struct {
	// mac has a secret key. With a plain hash, anyone could recover a value by hashing a list of guesses.
	mac     hash.Hash
	scratch []byte
}

func newMasker(salt []byte) masker { return masker{mac: hmac.New(sha256.New, salt)} }

func (m *masker) reset() { m.scratch = m.scratch[:0] }

// mask hides a value of the given kind. An array is masked element by element, except by redact and stars,
// which replace it whole. Null stays null, except under stars.
func (m *masker) mask(mask connectors.Mask, kind event.Kind, v event.Value) event.Value {
	masked := event.Value{Form: v.Form, LookedUp: v.LookedUp}
	switch {
	case v.Form == event.NotSent:
	case mask.Stars() > 0:
		masked.Form = event.Scalar
		masked.Text = stars[:mask.Stars()]
	case v.Form == event.Null:
	case mask == connectors.Redact:
		masked.Form = event.Scalar
		masked.Text = stars[:3]
	case v.Form == event.Unfit: // Its text is a reason, not the value.
		masked.Text = v.Text
	case v.Form == event.Array:
		masked.Elements = make([]event.Value, len(v.Elements))
		for i, element := range v.Elements {
			masked.Elements[i] = m.mask(mask, kind, element)
		}
	case mask == connectors.Hash:
		masked.Text = m.hash(v.Text)
	case kind == event.Bytes:
		masked.Text = v.Text[:min(len(v.Text), mask.Length())]
	default:
		masked.Text = firstRunes(v.Text, mask.Length())
	}
	return masked
}

func (m *masker) hash(text []byte) []byte {
	var sum [sha256.Size]byte
	m.mac.Reset()
	m.mac.Write(text)
	start := len(m.scratch)
	m.scratch = hex.AppendEncode(m.scratch, m.mac.Sum(sum[:0]))
	return m.scratch[start:]
}

func firstRunes(text []byte, count int) []byte {
	end := 0
	for ; count > 0 && end < len(text); count-- {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return text[:end]
}
