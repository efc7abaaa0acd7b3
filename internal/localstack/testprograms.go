package localstack

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Only tests need the programs in this file and in debian.go. Each function installs in the cache folder on first need,
// and tells progress what it installs.

const (
	condaNode   = "nodejs=22"
	condaPython = "python=3.12 pip"
)

// FindConda returns the folder of programs of conda-forge's packages, which are separated by spaces.
func FindConda(ctx context.Context, progress io.Writer, packages string) (string, error) {
	return installer{progress}.conda(ctx, packages, packages)
}

// FindProgram returns the path of a program on PATH, or else of the one that conda-forge's packages install.
func FindProgram(ctx context.Context, progress io.Writer, name, packages string) (string, error) {
	return installer{progress}.program(ctx, name, name, packages)
}

// FindExtendedPostgres is FindConda for a PostgreSQL that has PostGIS and pgvector.
func FindExtendedPostgres(ctx context.Context, progress io.Writer) (string, error) {
	return FindConda(ctx, progress, condaPostgres+" postgis=3.6 pgvector=0.8")
}

// FindPostgres is FindConda for a major version of PostgreSQL.
func FindPostgres(ctx context.Context, progress io.Writer, major int) (string, error) {
	return FindConda(ctx, progress, fmt.Sprint("postgresql=", major))
}

// FindJDK returns a java that can run a source file: the given one if it has a compiler, or else conda-forge's.
func FindJDK(ctx context.Context, progress io.Writer, java string) (string, error) {
	if exists(filepath.Join(filepath.Dir(java), "javac")) {
		return java, nil
	}
	return installer{progress}.condaJava(ctx)
}

// FindJars returns a folder of what a pom.xml depends on, in which ${kafka.version} is the broker's.
func FindJars(ctx context.Context, progress io.Writer, java, name string, pom []byte) (string, error) {
	return installer{progress}.jars(ctx, java, name+"-kafka="+kafkaVersion, pom)
}

// FindPythonPackage returns the folder of programs of a virtual environment that has a requirement, such as
// "name[extra]==1.0". It never takes the machine's Python, which often lacks the venv module.
func FindPythonPackage(ctx context.Context, progress io.Writer, requirement string) (string, error) {
	in := installer{progress}
	python, err := in.conda(ctx, "Python", condaPython)
	if err != nil {
		return "", err
	}
	name := strings.NewReplacer("==", "-", "[", "-", "]", "").Replace(requirement)
	const script = `"$PYTHON_BIN/python" -m venv . && bin/python -m pip install "$REQUIREMENT"`
	dir, err := in.script(ctx, name, script, "PYTHON_BIN="+python, "REQUIREMENT="+requirement)
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "bin"), nil
}

// FindNpmPackage returns the folder of a package from npm, such as "name@1.0.0", without its dependencies.
func FindNpmPackage(ctx context.Context, progress io.Writer, nameAndVersion string) (string, error) {
	in := installer{progress}
	npm, err := in.program(ctx, "npm", "npm", condaNode)
	if err != nil {
		return "", err
	}
	// npm looks for node on PATH.
	path := "PATH=" + filepath.Dir(npm) + ":" + os.Getenv("PATH")
	dir, err := in.script(ctx, nameAndVersion, `npm pack "$PACKAGE" && tar xzf ./*.tgz`, path, "PACKAGE="+nameAndVersion)
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "package"), nil
}
