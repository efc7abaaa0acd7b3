package snapshot

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// Cursors turns cursors into their stored form and back. A cursor holds a row's key, so it is encrypted if the spec
// hides that. The secret comes from the source's credentials, which no checkpoint has.
type Cursors struct {
	aead cipher.AEAD
}

// NewCursors takes the checkpoint's salt, and the source with its secrets.
func NewCursors(salt []byte, connection connectors.Source) Cursors {
	address, _ := connectors.ParseAddress(connection.URL) // The spec is valid.
	key := hmac.New(sha256.New, salt)
	key.Write([]byte("cursor\x00" + address.Password + "\x00" + connection.TLS.Key))
	// Neither of these can fail with a key of this size.
	block, _ := aes.NewCipher(key.Sum(nil))
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return Cursors{aead}
}

// store takes a cursor of a table, or nil.
func (c Cursors) store(t *checkpoint.Table, cursor *source.Cursor) *checkpoint.Cursor {
	if cursor == nil {
		return nil
	}
	hidden := t.HidesIdentity()
	isBinary := func(value string) bool { return !utf8.ValidString(value) }
	if !hidden && !slices.ContainsFunc(cursor.Key, isBinary) {
		return &checkpoint.Cursor{Order: cursor.Order, Key: cursor.Key}
	}

	var values [][]byte
	for _, value := range cursor.Key {
		values = append(values, []byte(value))
	}
	if !hidden {
		return &checkpoint.Cursor{Order: cursor.Order, Bytes: values}
	}
	plain, _ := json.Marshal(values)
	sealed := c.aead.Seal(nil, nil, plain, nil) //nolint:gosec // This cipher draws its own nonce.
	return &checkpoint.Cursor{Order: cursor.Order, Sealed: sealed}
}

// load returns nil for nil, and for a cursor that was sealed under other credentials. That snapshot then starts over.
func (c Cursors) load(stored *checkpoint.Cursor) *source.Cursor {
	if stored == nil {
		return nil
	}
	values := stored.Bytes
	if stored.Sealed != nil {
		plain, err := c.aead.Open(nil, nil, stored.Sealed, nil)
		if err != nil || json.Unmarshal(plain, &values) != nil {
			return nil
		}
	}
	cursor := &source.Cursor{Order: stored.Order, Key: stored.Key}
	for _, value := range values {
		cursor.Key = append(cursor.Key, string(value))
	}
	return cursor
}
