package folder

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func returning(value string, err error) func() (string, error) {
	return func() (string, error) { return value, err }
}

func TestKeepStoresTheFirstValueThatIsMade(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key.json")
	failure := errors.New("no value")
	if _, err := Keep(path, returning("", failure)); !errors.Is(err, failure) {
		t.Fatalf("got %v", err)
	}
	for _, made := range []string{"first", "second"} {
		if got, err := Keep(path, returning(made, nil)); got != "first" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestKeepDoesNotReplaceADamagedFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key.json")
	if err := WritePrivate(path, []byte("{")); err != nil {
		t.Fatal(err)
	}
	if _, err := Keep(path, returning("other", nil)); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
	if data, _ := os.ReadFile(path); string(data) != "{" {
		t.Errorf("the file holds %q", data)
	}
}

func TestWritePrivateNarrowsTheModeOfAnExistingFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	if err := errors.Join(os.WriteFile(path, nil, 0o644), WritePrivate(path, []byte("secret"))); err != nil {
		t.Fatal(err)
	}
	info, err := os.Stat(path)
	if err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestLockKeepsOthersOutUntilItIsClosed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	first, err := Lock(dir)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Lock(dir); err == nil || !strings.Contains(err.Error(), "another Headgate") {
		t.Errorf("got %v", err)
	}
	first.Close()
	second, err := Lock(dir)
	if err != nil {
		t.Fatal(err)
	}
	second.Close()
}
