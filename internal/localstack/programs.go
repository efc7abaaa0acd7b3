package localstack

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/headgate-cdc/headgate/internal/lib/folder"
)

const (
	kafkaVersion    = "4.3.2"
	condaPostgres   = "postgresql=18"
	condaTemporal   = "temporalio-cli=1.7.0"
	condaJava       = "openjdk=21"
	condaMaven      = "maven=3.9"
	goTemporal      = "github.com/temporalio/cli/cmd/temporal@v1.5.1" // later ones refuse `go install`
	copyJars        = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
	oldestPostgres  = 14
	oldestJava      = 17
	installedMarker = ".installed"
)

//go:embed pom.xml
var kafkaPOM []byte

// Programs says where the services' programs are.
type Programs struct {
	PostgresBin string // folder of postgres and initdb
	Temporal    string
	Java        string
	KafkaLibs   string // folder of jars
}

// FindPrograms takes each program from the machine, or else installs it in the cache folder,
// telling progress what it installs.
func FindPrograms(ctx context.Context, progress io.Writer) (Programs, error) {
	return withInstaller(progress, func(in installer) (p Programs, err error) {
		if p.PostgresBin, err = in.postgres(ctx); err != nil {
			return p, err
		}
		if p.Temporal, err = in.temporal(ctx); err != nil {
			return p, err
		}
		if p.Java, err = in.java(ctx); err != nil {
			return p, err
		}
		p.KafkaLibs, err = in.jars(ctx, p.Java, "kafka="+kafkaVersion, kafkaPOM)
		return p, err
	})
}

func cacheFolder() (string, error) {
	if dir := os.Getenv("HEADGATE_CACHE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	if os.Geteuid() == 0 {
		// PostgreSQL runs as another user, to whom root's home is closed.
		return "/var/cache/headgate", nil
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "headgate"), err
}

// installer has the cache folder to itself.
type installer struct {
	cache    string
	progress io.Writer
}

func withInstaller[T any](progress io.Writer, work func(installer) (T, error)) (result T, err error) {
	cache, err := cacheFolder()
	if err != nil {
		return result, err
	}
	lock, err := folder.LockFile(filepath.Join(cache, "lock"), 0o755, syscall.LOCK_EX)
	if err != nil {
		return result, err
	}
	defer lock.Close()
	return work(installer{cache, progress})
}

func (in installer) postgres(ctx context.Context) (string, error) {
	var folders []string
	if path, err := lookPath("postgres"); err == nil {
		folders = append(folders, filepath.Dir(path))
	}
	if out, err := exec.CommandContext(ctx, "pg_config", "--bindir").Output(); err == nil {
		folders = append(folders, strings.TrimSpace(string(out)))
	}
	for _, bin := range folders {
		cmd := exec.CommandContext(ctx, filepath.Join(bin, "initdb"), "--version")
		if dropRoot(cmd) == nil && majorVersion(cmd) >= oldestPostgres {
			return bin, nil
		}
	}
	return in.conda(ctx, "PostgreSQL 14 or later", condaPostgres)
}

func (in installer) temporal(ctx context.Context) (string, error) {
	if path, err := lookPath("temporal"); err == nil {
		return path, nil
	}
	bin, err := in.conda(ctx, "Temporal's CLI", condaTemporal)
	if _, noGo := exec.LookPath("go"); err != nil && noGo == nil && ctx.Err() == nil {
		bin, err = in.install(ctx, filepath.Base(goTemporal), func(dir string) (*exec.Cmd, error) {
			cmd := command("go", "install", goTemporal)
			cmd.Env = append(os.Environ(), "GOBIN="+dir)
			return cmd, nil
		})
	}
	return filepath.Join(bin, "temporal"), err
}

func (in installer) java(ctx context.Context) (string, error) {
	if path, err := lookPath("java"); err == nil && majorVersion(exec.CommandContext(ctx, path, "--version")) >= oldestJava {
		return path, nil
	}
	bin, err := in.conda(ctx, "Java 17 or later", condaJava)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(filepath.Join(bin, "java"))
}

func (in installer) jars(ctx context.Context, java, name string, pom []byte) (string, error) {
	dir, err := in.install(ctx, name, func(dir string) (*exec.Cmd, error) {
		maven, err := exec.LookPath("mvn")
		if err != nil {
			bin, err := in.conda(ctx, "Maven", condaMaven)
			if err != nil {
				return nil, err
			}
			maven = filepath.Join(bin, "mvn")
		}
		cmd := command(maven, "--batch-mode", "-Dkafka.version="+kafkaVersion, "-DoutputDirectory=libs", copyJars)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "JAVA_HOME="+filepath.Dir(filepath.Dir(java)))
		if err := os.MkdirAll(dir, 0o750); err != nil {
			return nil, err
		}
		return cmd, os.WriteFile(filepath.Join(dir, "pom.xml"), pom, 0o600)
	})
	return filepath.Join(dir, "libs"), err
}

// conda installs conda-forge packages, separated by spaces, and returns the folder of their programs.
func (in installer) conda(ctx context.Context, what, pkg string) (string, error) {
	dir, err := in.install(ctx, pkg, func(dir string) (*exec.Cmd, error) {
		micromamba, err := exec.LookPath("micromamba")
		if err != nil {
			return nil, fmt.Errorf("%s is missing: install it, or install micromamba and Headgate will fetch it", what)
		}
		return command(micromamba, append([]string{"create", "--yes", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}, strings.Fields(pkg)...)...), nil
	})
	return filepath.Join(dir, "bin"), err
}

// install runs the command that fills a folder of the cache, unless it once ran to its end.
func (in installer) install(ctx context.Context, pkg string, prepare func(dir string) (*exec.Cmd, error)) (string, error) {
	dir := filepath.Join(in.cache, strings.NewReplacer("=", "-", "@", "-", " ", "-").Replace(pkg))
	if exists(filepath.Join(dir, installedMarker)) {
		return dir, nil
	}
	if err := errors.Join(os.RemoveAll(dir), os.RemoveAll(dir+".log")); err != nil {
		return "", err
	}
	cmd, err := prepare(dir)
	if err != nil {
		return "", err
	}
	fmt.Fprintf(in.progress, "Installing %s in %s\n", filepath.Base(dir), in.cache)
	if err := runToEnd(ctx, "installing "+pkg, cmd, dir+".log"); err != nil {
		return "", err
	}
	return dir, os.WriteFile(filepath.Join(dir, installedMarker), nil, 0o600)
}

// command makes a command for Spawn, which owns the child's lifetime.
func command(program string, args ...string) *exec.Cmd {
	return exec.CommandContext(context.Background(), program, args...)
}

// lookPath follows links, so that the program's neighbours can be found.
func lookPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

var firstNumber = regexp.MustCompile(`\d+`)

// majorVersion returns the first number that cmd prints, or 0 if it does not run.
func majorVersion(cmd *exec.Cmd) int {
	out, err := cmd.Output()
	if err != nil {
		return 0
	}
	major, _ := strconv.Atoi(string(firstNumber.Find(out)))
	return major
}
