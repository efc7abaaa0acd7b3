package secret

import (
	"bytes"
	"testing"
)

func ring(t *testing.T, keys ...string) *Keyring {
	t.Helper()
	r, err := NewKeyring(keys...)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestRotatedKeyringOpensOldSecretsAndSealsWithTheNewKey(t *testing.T) {
	oldKey, newKey := NewEncryptionKey(), NewEncryptionKey()
	sealed := ring(t, oldKey).Seal("row", []byte("hunter2"))
	if bytes.Contains(sealed, []byte("hunter2")) {
		t.Fatal("the secret is readable")
	}
	rotated := ring(t, newKey, oldKey)
	if plain, err := rotated.Open("row", sealed); err != nil || string(plain) != "hunter2" {
		t.Fatalf("Open = %q, %v", plain, err)
	}
	if _, err := ring(t, oldKey).Open("row", rotated.Seal("row", []byte("x"))); err == nil {
		t.Fatal("a new secret opens with the old key")
	}
}

func TestSecretOpensOnlyWholeAndForItsOwner(t *testing.T) {
	r := ring(t, NewEncryptionKey())
	sealed := r.Seal("acme", []byte("hunter2"))
	if _, err := r.Open("globex", sealed); err == nil {
		t.Error("opened for another owner")
	}
	for n := range sealed {
		if _, err := r.Open("acme", sealed[:n]); err == nil {
			t.Errorf("opened when cut to %d bytes", n)
		}
	}
}

func TestMissingOrShortKeysAreRefused(t *testing.T) {
	for _, keys := range [][]string{nil, {""}, {"c2hvcnQ="}, {NewEncryptionKey(), "not base64"}} {
		if _, err := NewKeyring(keys...); err == nil {
			t.Errorf("accepted %q", keys)
		}
	}
}
