package pipeline

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

// storedCursor is a replication.Cursor as the checkpoint has it, with its key in just one of three forms.
type storedCursor struct {
	Order string   `json:"order"`
	Key   []string `json:"key,omitempty"`
	// Bytes is for a key that is not UTF-8, which a JSON string cannot hold.
	Bytes [][]byte `json:"bytes,omitempty"`
	// Sealed is Bytes, encrypted, for a key that the spec hides.
	Sealed []byte `json:"sealed,omitempty"`
}

// cursorVault stores cursors. Its key comes from the source's credentials, which no checkpoint has.
type cursorVault struct{ aead cipher.AEAD }

func newCursorVault(salt []byte, src connectors.Source) cursorVault {
	address, _ := connectors.ParseAddress(src.URL)
	key := hmac.New(sha256.New, salt)
	key.Write([]byte("cursor\x00" + address.Password + "\x00" + src.TLS.Key))
	block, _ := aes.NewCipher(key.Sum(nil)) // Neither can fail with a key of this size.
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return cursorVault{aead}
}

// store takes a cursor of a table, or nil.
func (v cursorVault) store(t *table, cursor *replication.Cursor) *storedCursor {
	if cursor == nil {
		return nil
	}
	stored := &storedCursor{Order: cursor.Order}
	hidden := t.hidesIdentity()
	if !hidden && !slices.ContainsFunc(cursor.Key, func(text string) bool { return !utf8.ValidString(text) }) {
		stored.Key = cursor.Key
		return stored
	}
	for _, text := range cursor.Key {
		stored.Bytes = append(stored.Bytes, []byte(text))
	}
	if hidden {
		plain, _ := json.Marshal(stored.Bytes)
		stored.Bytes, stored.Sealed = nil, v.aead.Seal(nil, nil, plain, nil) //nolint:gosec // This cipher draws its own nonce.
	}
	return stored
}

// load returns nil for nil, and for a cursor that was sealed under other credentials. That copy then starts over.
func (v cursorVault) load(stored *storedCursor) *replication.Cursor {
	if stored == nil {
		return nil
	}
	cursor, values := &replication.Cursor{Order: stored.Order, Key: stored.Key}, stored.Bytes
	if stored.Sealed != nil {
		plain, err := v.aead.Open(nil, nil, stored.Sealed, nil)
		if err != nil || json.Unmarshal(plain, &values) != nil {
			return nil
		}
	}
	for _, value := range values {
		cursor.Key = append(cursor.Key, string(value))
	}
	return cursor
}

// hidesIdentity reports whether a column of the primary key is masked or not sent.
func (t *table) hidesIdentity() bool {
	rules := t.rules(nil)
	return slices.ContainsFunc(t.Columns, func(c column) bool { return slices.Contains(t.Identity, c.Name) && rules.Hides(c.event()) })
}
