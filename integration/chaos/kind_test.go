package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

// kind is a product and its version.
type kind struct {
	name string
	// flavor is empty for PostgreSQL, and the other two are only for PostgreSQL.
	flavor          harness.MySQLFlavor
	postgresBin     string
	postgresVersion int
}

func (k kind) isMySQL() bool { return k.flavor != "" }

// findKind takes one word of the flag -sources.
func findKind(t *testing.T, word string) kind {
	switch word {
	case "mysql":
		return findKind(t, "mysql-"+string(harness.MySQL84))
	case "mariadb":
		return kind{name: "MariaDB", flavor: harness.MariaDB}
	case "postgres":
		return postgresKind(t, harness.Programs(t).PostgresBin)
	}
	if release, isMySQL := strings.CutPrefix(word, "mysql-"); isMySQL {
		return kind{name: "MySQL " + release, flavor: harness.MySQLFlavor(release)}
	}
	version, err := strconv.Atoi(word)
	if err != nil {
		t.Fatalf("-sources: %q is none of %s", word, sourceWords)
	}
	return postgresKind(t, harness.Must(localstack.FindPostgres(t.Context(), os.Stderr, version))(t))
}

func postgresKind(t *testing.T, bin string) kind {
	banner := harness.Must(exec.CommandContext(t.Context(), filepath.Join(bin, "postgres"), "--version").Output())(t)
	var version int
	harness.Must(fmt.Sscanf(string(banner), "postgres (PostgreSQL) %d", &version))(t)
	return kind{name: fmt.Sprint("PostgreSQL ", version), postgresBin: bin, postgresVersion: version}
}

// rotation is the kinds that the seeds take in turn.
type rotation []kind

// of returns the kind of a seed's subject.
func (r rotation) of(seed int) kind { return r[(seed-1)%len(r)] }

// earlierAlike counts the seeds before one whose subjects can have the same faults.
func (r rotation) earlierAlike(seed int) (count int) {
	for earlier := 1; earlier < seed; earlier++ {
		if r.of(earlier).isMySQL() == r.of(seed).isMySQL() {
			count++
		}
	}
	return count
}
