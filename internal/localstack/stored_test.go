package localstack

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/internal/fixture"
)

func TestStoredSettingsOpenWholeAndNewerOnesAreRefused(t *testing.T) {
	fixture.Each(t, "dev/stack.json", func(t *testing.T, _ string, data []byte) {
		open := func(data []byte) (settings, error) {
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, "stack.json"), data, 0o600); err != nil {
				t.Fatal(err)
			}
			return keepSettings(dir)
		}
		set, err := open(data)
		if err != nil {
			t.Fatal(err)
		}
		fixture.RequireRewritten(t, data, set)
		_, err = open(bytes.Replace(data, []byte(`"version": `), []byte(`"version": 9`), 1))
		if err == nil || !strings.Contains(err.Error(), "newer Headgate") {
			t.Errorf("got %v", err)
		}
	})
}
