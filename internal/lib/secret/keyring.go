// Package secret encrypts stored passwords, and makes and hashes API keys.
package secret

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const keyBytes = 32

// Sealed is a secret at rest: a format byte, four bytes naming the key, then AES-256-GCM's nonce and output.
type Sealed []byte

const sealedFormat = 1

// Keyring seals with its first key and opens with any, so that a key can be rotated.
type Keyring struct{ keys []key }

type key struct {
	header []byte
	aead   cipher.AEAD
}

// NewEncryptionKey returns a random key in the form that NewKeyring takes.
func NewEncryptionKey() string {
	raw := make([]byte, keyBytes)
	_, _ = rand.Read(raw)
	return base64.StdEncoding.EncodeToString(raw)
}

// NewKeyring takes keys of 32 bytes each, in base64, the newest first.
func NewKeyring(encoded ...string) (*Keyring, error) {
	const remedy = "make one with `openssl rand -base64 32`"
	if len(encoded) == 0 {
		return nil, errors.New("no encryption key is given: " + remedy)
	}
	ring := &Keyring{}
	for i, text := range encoded {
		raw, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
		if err != nil || len(raw) != keyBytes {
			return nil, fmt.Errorf("encryption key %d is not %d bytes in base64: %s", i+1, keyBytes, remedy)
		}
		if LooksMadeUp(raw) || isText(raw) {
			return nil, fmt.Errorf("encryption key %d is not random: %s", i+1, remedy)
		}
		k, err := newKey(raw)
		if err != nil {
			return nil, fmt.Errorf("encryption key %d: %w", i+1, err)
		}
		ring.keys = append(ring.keys, k)
	}
	return ring, nil
}

func newKey(raw []byte) (key, error) {
	block, err := aes.NewCipher(raw)
	if err != nil {
		return key{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return key{}, err
	}
	fingerprint := sha256.Sum256(raw)
	header := append([]byte{sealedFormat}, fingerprint[:4]...)
	return key{header: header, aead: aead}, nil
}

// Seal encrypts plain for the row named by owner. Only that owner can open it, so it cannot be moved to another row.
func (r *Keyring) Seal(owner string, plain []byte) Sealed {
	k := r.keys[0]
	return k.aead.Seal(slices.Clone(k.header), nil, plain, []byte(owner)) //nolint:gosec // This AEAD draws its own nonce.
}

// Open decrypts what Seal made for the same owner.
func (r *Keyring) Open(owner string, sealed Sealed) ([]byte, error) {
	for _, k := range r.keys {
		if body, ok := bytes.CutPrefix(sealed, k.header); ok {
			return k.aead.Open(nil, nil, body, []byte(owner))
		}
	}
	if len(sealed) > 0 && sealed[0] > sealedFormat {
		return nil, errors.New("a secret was stored by a newer Headgate: run that version")
	}
	return nil, errors.New("a secret was encrypted with a key that is not among the encryption keys: add that key again")
}

// IsCurrent reports whether the first key sealed the secret.
func (r *Keyring) IsCurrent(sealed Sealed) bool { return bytes.HasPrefix(sealed, r.keys[0].header) }
