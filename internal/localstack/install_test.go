package localstack

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestPackageIsInstalledOnceByConcurrentCallers(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("HEADGATE_CACHE_DIR", cache)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			dir, err := installer{io.Discard}.script(t.Context(), "tool=1", `echo ran >> ../runs`)
			if err != nil || dir != filepath.Join(cache, "tool-1") {
				t.Errorf("got %q, %v", dir, err)
			}
		})
	}
	callers.Wait()
	runs, err := os.ReadFile(filepath.Join(cache, "runs"))
	if string(runs) != "ran\n" {
		t.Errorf("the script's runs are %q (%v), want one", runs, err)
	}
}

func TestFailedInstallationSaysWhyAndStartsOver(t *testing.T) {
	t.Setenv("HEADGATE_CACHE_DIR", t.TempDir())
	in := installer{io.Discard}
	_, err := in.script(t.Context(), "tool", `touch half; echo no network; exit 1`)
	if err == nil || !strings.Contains(err.Error(), "no network") {
		t.Fatalf("got %v, want the script's last line", err)
	}
	dir, err := in.script(t.Context(), "tool", `touch whole`)
	if err != nil {
		t.Fatal(err)
	}
	if exists(filepath.Join(dir, "half")) || !exists(filepath.Join(dir, "whole")) {
		t.Error("the second installation did not begin in an empty folder")
	}
}

func TestProgramOnThePathIsPreferredAndAMissingOneIsNamed(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("HEADGATE_CACHE_DIR", t.TempDir())
	t.Setenv("PATH", bin)
	_, err := FindProgram(t.Context(), io.Discard, "jq", "jq=1")
	if err == nil || !strings.Contains(err.Error(), "jq is missing") {
		t.Errorf("without jq and micromamba, got %v", err)
	}

	own := filepath.Join(bin, "jq")
	if err := os.WriteFile(own, nil, 0o700); err != nil {
		t.Fatal(err)
	}
	path, err := FindProgram(t.Context(), io.Discard, "jq", "jq=1")
	if err != nil || path != own {
		t.Errorf("got %q, %v; want %q", path, err, own)
	}
}
