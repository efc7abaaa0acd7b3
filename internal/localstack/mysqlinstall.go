package localstack

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// MySQLFlavor is a release line of MySQL, or MariaDB.
type MySQLFlavor string

// The flavors that can be installed.
const (
	MySQL80 MySQLFlavor = "8.0"
	MySQL84 MySQLFlavor = "8.4"
	MySQL9  MySQLFlavor = "9"
	MariaDB MySQLFlavor = "mariadb"
)

// IsMariaDB reports whether the flavor is MariaDB, whose GTIDs and replication statements differ from MySQL's.
func (f MySQLFlavor) IsMariaDB() bool { return f == MariaDB }

var condaMySQL = map[MySQLFlavor]string{
	MySQL80: "mysql-server=8.0.33",
	MySQL84: "mysql-server=8.4.2",
	MySQL9:  "mysql-server=9.6.0",
}

// writeMariaDBLaunchers writes scripts that run MariaDB's programs with the libraries that were unpacked beside them.
const writeMariaDBLaunchers = `
for program in usr/sbin/mariadbd usr/bin/mariadb-install-db; do
	launcher=$(basename $program)
	cat > $launcher <<END
#!/bin/sh
root=\$(cd "\$(dirname "\$0")" && pwd)
for libraries in "\$root"/lib/*-linux-gnu "\$root"/usr/lib/*-linux-gnu; do
	export LD_LIBRARY_PATH="\$libraries\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}"
done
exec "\$root/$program" --no-defaults --basedir="\$root/usr" "\$@"
END
	chmod +x $launcher
done
`

// MySQLProgram is an installed MySQL or MariaDB.
type MySQLProgram struct {
	Flavor MySQLFlavor
	// server and initializer are the programs that run a server and that make a data folder, each with its first
	// arguments.
	server, initializer []string
	// template is a data folder that has never been started. Copying it is much quicker than making another.
	template string
}

// FindMySQL installs a flavor in the cache folder on first need, telling progress what it installs.
func FindMySQL(ctx context.Context, progress io.Writer, flavor MySQLFlavor) (MySQLProgram, error) {
	in := installer{progress}
	program, err := in.mysql(ctx, flavor)
	if err != nil {
		return MySQLProgram{}, err
	}
	name := "mariadb"
	if !flavor.IsMariaDB() {
		name = condaMySQL[flavor]
	}
	dir, err := in.install(ctx, name+" template", func(dir string) (*exec.Cmd, error) {
		cmd := program.command(program.initializer, "--datadir="+filepath.Join(dir, "data"), "--tmpdir="+dir)
		return cmd, os.MkdirAll(dir, 0o750)
	})
	program.template = filepath.Join(dir, "data")
	return program, err
}

func (in installer) mysql(ctx context.Context, flavor MySQLFlavor) (MySQLProgram, error) {
	if flavor.IsMariaDB() {
		script := downloadWithDependencies + unpackDownloads + writeMariaDBLaunchers
		dir, err := in.debian(ctx, script, "mariadb-server-core", "mariadb-client-core")
		return MySQLProgram{
			Flavor: flavor,
			server: []string{filepath.Join(dir, "mariadbd")},
			initializer: []string{
				filepath.Join(dir, "mariadb-install-db"), "--auth-root-authentication-method=normal", "--skip-test-db",
				"--skip-name-resolve",
			},
		}, err
	}
	packages, known := condaMySQL[flavor]
	if !known {
		return MySQLProgram{}, fmt.Errorf("%q is no flavor of MySQL: choose 8.0, 8.4, 9 or mariadb", flavor)
	}
	bin, err := in.conda(ctx, "MySQL "+string(flavor), packages)
	mysqld := filepath.Join(bin, "mysqld")
	return MySQLProgram{
		Flavor:      flavor,
		server:      []string{mysqld, "--no-defaults"},
		initializer: []string{mysqld, "--no-defaults", "--initialize-insecure", "--innodb-flush-method=nosync"},
	}, err
}

// command returns the command of the server or the initializer, set to use little memory and disk.
func (p MySQLProgram) command(program []string, flags ...string) *exec.Cmd {
	small := []string{
		"--performance-schema=OFF", "--innodb-buffer-pool-size=32M", "--innodb-log-buffer-size=4M",
		"--key-buffer-size=1M",
		// The kernel has few contexts for asynchronous I/O, and many servers at once would use them up.
		"--innodb-use-native-aio=OFF",
	}
	if p.Flavor.IsMariaDB() {
		small = append(small, "--innodb-log-file-size=16M", "--aria-pagecache-buffer-size=4M")
	} else {
		small = append(small, "--innodb-redo-log-capacity=16M", "--mysqlx=OFF", "--innodb-log-writer-threads=OFF")
	}
	if os.Geteuid() == 0 {
		small = append(small, "--user=root")
	}
	return command(program[0], slices.Concat(program[1:], small, flags)...)
}
