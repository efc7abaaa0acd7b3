package secret

import (
	"bytes"
	"encoding/base64"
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

func TestRandomKeysPassAndMadeUpOnesDoNot(t *testing.T) {
	for key, want := range map[string]bool{
		"9f86d081884c7d659a2feaa0c55ad015":  false,
		NewAPIKey():                         false,
		"changeme-changeme-changeme-change": true,
		"0123456789abcdef0123456789abcdef":  true,
		"abcabdabeacbadbaebcabdcbeacdaebd":  true,
	} {
		if LooksMadeUp([]byte(key)) != want {
			t.Errorf("%s: want %t", key, want)
		}
	}
}

func TestMissingOrWeakKeysAreRefused(t *testing.T) {
	zeros := base64.StdEncoding.EncodeToString(make([]byte, 32))
	phrase := base64.StdEncoding.EncodeToString([]byte("the quick brown fox jumps over a"))
	for _, keys := range [][]string{nil, {zeros}, {phrase}, {""}, {"c2hvcnQ="}, {NewEncryptionKey(), "not base64"}} {
		if _, err := NewKeyring(keys...); err == nil {
			t.Errorf("accepted %q", keys)
		}
	}
}
