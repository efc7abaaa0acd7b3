package localstack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/headgate-cdc/headgate/internal/lib/folder"
)

const (
	condaMaven = "maven=3.9"
	copyJars   = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"

	// installedMarker is a file that is written last, so a folder without it is an interrupted installation.
	installedMarker = ".installed"
)

// installer fills folders of the cache, one for each package and version. Any number of processes may use one cache.
type installer struct {
	// progress is told what is being installed.
	progress io.Writer
}

// installCommand returns the command that fills the folder dir, which does not exist yet.
type installCommand func(dir string) (*exec.Cmd, error)

func cacheFolder() (string, error) {
	if dir := os.Getenv("HEADGATE_CACHE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	if os.Geteuid() == 0 {
		// PostgreSQL runs as another user, to whom root's home is closed.
		return "/var/cache/headgate", nil
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "headgate"), nil
}

// cachedAt returns the folder of the cache for a name, and whether its installation has run to the end.
func cachedAt(name string) (dir string, installed bool, err error) {
	cache, err := cacheFolder()
	if err != nil {
		return "", false, fmt.Errorf("find the cache folder: %w", err)
	}
	dir = filepath.Join(cache, strings.NewReplacer("=", "-", "@", "-", " ", "-").Replace(name))
	return dir, exists(filepath.Join(dir, installedMarker)), nil
}

// install returns the folder of the cache for a name, and fills it first if need be. It holds the cache's lock
// while it fills one, so prepare must not install anything itself.
func (in installer) install(ctx context.Context, name string, prepare installCommand) (string, error) {
	dir, installed, err := cachedAt(name)
	if err != nil || installed {
		return dir, err
	}
	cache := filepath.Dir(dir)
	lock, err := folder.LockFile(filepath.Join(cache, "lock"), 0o755, syscall.LOCK_EX)
	if err != nil {
		return "", fmt.Errorf("lock the cache folder: %w", err)
	}
	defer lock.Close()
	marker := filepath.Join(dir, installedMarker)
	if exists(marker) {
		return dir, nil // Another process has installed it while we waited for the lock.
	}

	log := dir + ".log"
	if err := errors.Join(os.RemoveAll(dir), os.RemoveAll(log)); err != nil {
		return "", err
	}
	cmd, err := prepare(dir)
	if err != nil {
		return "", err
	}
	fmt.Fprintf(in.progress, "Installing %s in %s\n", filepath.Base(dir), cache)
	if err := runToEnd(ctx, "installing "+name, cmd, log); err != nil {
		return "", err
	}
	return dir, os.WriteFile(marker, nil, 0o600)
}

// conda installs conda-forge packages, separated by spaces, and returns the folder of their programs.
// what names them in the error for a machine that lacks micromamba.
func (in installer) conda(ctx context.Context, what, packages string) (string, error) {
	dir, err := in.install(ctx, packages, func(dir string) (*exec.Cmd, error) {
		micromamba, err := exec.LookPath("micromamba")
		if err != nil {
			return nil, fmt.Errorf("%s is missing: install it, or install micromamba and Headgate will fetch it", what)
		}
		args := []string{"create", "--yes", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}
		return command(micromamba, append(args, strings.Fields(packages)...)...), nil
	})
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "bin"), nil
}

// program returns the path of a program on PATH, or else of the one that conda-forge's packages install.
func (in installer) program(ctx context.Context, what, name, packages string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	bin, err := in.conda(ctx, what, packages)
	if err != nil {
		return "", err
	}
	return filepath.Join(bin, name), nil
}

// jars downloads what a pom.xml depends on, and returns the folder of the jars.
func (in installer) jars(ctx context.Context, java, name string, pom []byte) (string, error) {
	dir, installed, err := cachedAt(name)
	if err != nil {
		return "", err
	}
	libs := filepath.Join(dir, "libs")
	if installed {
		return libs, nil
	}
	maven, err := in.program(ctx, "Maven", "mvn", condaMaven)
	if err != nil {
		return "", err
	}
	_, err = in.install(ctx, name, func(dir string) (*exec.Cmd, error) {
		cmd := command(maven, "--batch-mode", "-Dkafka.version="+kafkaVersion, "-DoutputDirectory=libs", copyJars)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "JAVA_HOME="+filepath.Dir(filepath.Dir(java)))
		if err := os.MkdirAll(dir, 0o750); err != nil {
			return nil, err
		}
		return cmd, os.WriteFile(filepath.Join(dir, "pom.xml"), pom, 0o600)
	})
	return libs, err
}

// script fills a folder by a shell script that runs in it. env adds to the script's variables.
func (in installer) script(ctx context.Context, name, script string, env ...string) (string, error) {
	return in.install(ctx, name, func(dir string) (*exec.Cmd, error) {
		cmd := command("/bin/sh", "-ec", script)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), env...)
		return cmd, os.MkdirAll(dir, 0o750)
	})
}
