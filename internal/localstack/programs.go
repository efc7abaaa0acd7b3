package localstack

import (
	"context"
	_ "embed"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const (
	kafkaVersion   = "4.3.2"
	condaPostgres  = "postgresql=18"
	condaTemporal  = "temporalio-cli=1.7.0"
	condaJava      = "openjdk=21"
	goTemporal     = "github.com/temporalio/cli/cmd/temporal@v1.5.1" // later ones refuse `go install`
	oldestPostgres = 14
	oldestJava     = 17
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
	in := installer{progress}
	postgres, err := in.postgres(ctx)
	if err != nil {
		return Programs{}, err
	}
	temporal, err := in.temporal(ctx)
	if err != nil {
		return Programs{}, err
	}
	java, err := in.java(ctx)
	if err != nil {
		return Programs{}, err
	}
	libs, err := in.jars(ctx, java, "kafka="+kafkaVersion, kafkaPOM)
	if err != nil {
		return Programs{}, err
	}
	return Programs{PostgresBin: postgres, Temporal: temporal, Java: java, KafkaLibs: libs}, nil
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
	_, goErr := exec.LookPath("go")
	canBuild := goErr == nil && ctx.Err() == nil
	if err != nil && canBuild {
		bin, err = in.install(ctx, filepath.Base(goTemporal), func(dir string) (*exec.Cmd, error) {
			cmd := command("go", "install", goTemporal)
			cmd.Env = append(os.Environ(), "GOBIN="+dir)
			return cmd, nil
		})
	}
	return filepath.Join(bin, "temporal"), err
}

func (in installer) java(ctx context.Context) (string, error) {
	path, err := lookPath("java")
	if err == nil && majorVersion(exec.CommandContext(ctx, path, "--version")) >= oldestJava {
		return path, nil
	}
	return in.condaJava(ctx)
}

// condaJava follows the link in conda's bin, because JAVA_HOME is worked out from the program's path.
func (in installer) condaJava(ctx context.Context) (string, error) {
	bin, err := in.conda(ctx, "Java 17 or later", condaJava)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(filepath.Join(bin, "java"))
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
