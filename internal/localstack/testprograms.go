package localstack

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// Only tests need these programs.

// FindConda returns the folder of programs of conda-forge's packages, which are separated by spaces.
func FindConda(ctx context.Context, progress io.Writer, packages string) (string, error) {
	return withInstaller(progress, func(in installer) (string, error) { return in.conda(ctx, packages, packages) })
}

// FindExtendedPostgres is FindConda for a PostgreSQL that has PostGIS and pgvector.
func FindExtendedPostgres(ctx context.Context, progress io.Writer) (string, error) {
	return FindConda(ctx, progress, condaPostgres+" postgis=3.6 pgvector=0.8")
}

// FindPostgres is FindConda for a major version of PostgreSQL.
func FindPostgres(ctx context.Context, progress io.Writer, major int) (string, error) {
	return FindConda(ctx, progress, fmt.Sprint("postgresql=", major))
}

// FindJars returns a folder of what a pom.xml depends on, in which ${kafka.version} is the broker's.
func FindJars(ctx context.Context, progress io.Writer, java, name string, pom []byte) (string, error) {
	return withInstaller(progress, func(in installer) (string, error) { return in.jars(ctx, java, name+"-kafka="+kafkaVersion, pom) })
}

// FindTool returns a folder of the cache that a shell script has filled, in which it runs. The script runs once for each name.
func FindTool(ctx context.Context, progress io.Writer, name, script string) (string, error) {
	return withInstaller(progress, func(in installer) (string, error) {
		return in.install(ctx, name, func(dir string) (*exec.Cmd, error) {
			cmd := command("sh", "-ec", script)
			cmd.Dir = dir
			return cmd, os.MkdirAll(dir, 0o750)
		})
	})
}
