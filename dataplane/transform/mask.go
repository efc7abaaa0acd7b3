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

// masker hides values. What it returns lasts until reset.
type masker struct {
	// mac has a secret key, or anyone could hash a list of guesses.
	mac     hash.Hash
	scratch []byte
}

func newMasker(salt []byte) masker { return masker{mac: hmac.New(sha256.New, salt)} }

func (m *masker) reset() { m.scratch = m.scratch[:0] }

// mask returns a value of kind. It hides each element of an array, but redacts an array whole.
func (m *masker) mask(mask connectors.Mask, kind event.Kind, v event.Value) event.Value {
	masked := event.Value{Form: v.Form, LookedUp: v.LookedUp}
	switch {
	case mask.Stars() > 0 && v.Form != event.NotSent:
		masked.Form, masked.Text = event.Scalar, stars[:mask.Stars()]
	case v.Form == event.NotSent || v.Form == event.Null:
	case mask == connectors.Redact:
		masked.Form, masked.Text = event.Scalar, stars[:3]
	case v.Form == event.Unfit:
		masked.Text = v.Text
	case v.Form == event.Array:
		masked.Elements = make([]event.Value, len(v.Elements))
		for i, element := range v.Elements {
			masked.Elements[i] = m.mask(mask, kind, element)
		}
	case mask == connectors.Hash:
		var sum [sha256.Size]byte
		m.mac.Reset()
		m.mac.Write(v.Text)
		start := len(m.scratch)
		m.scratch = hex.AppendEncode(m.scratch, m.mac.Sum(sum[:0]))
		masked.Text = m.scratch[start:]
	case kind == event.Bytes:
		masked.Text = v.Text[:min(len(v.Text), mask.Length())]
	default:
		end := 0
		for left := mask.Length(); left > 0 && end < len(v.Text); left-- {
			_, size := utf8.DecodeRune(v.Text[end:])
			end += size
		}
		masked.Text = v.Text[:end]
	}
	return masked
}
