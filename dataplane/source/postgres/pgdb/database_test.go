package pgdb

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
)

func TestStandbyNamesMatchAsTheServerMatchesThem(t *testing.T) {
	for setting, want := range map[string]bool{
		"": false, "replica1": false, "ANY 1 (a, headgate2)": false, `"a, headgate"`: false,
		"*": true, `"*"`: true, "FIRST 2 (a,*)": true, "a, HeadGate": true, `1 ("headgate")`: true,
	} {
		if got := namesStandby(setting, "headgate"); got != want {
			t.Errorf("%q: got %v", setting, got)
		}
	}
}

func TestTimelineHistoryGivesEachFork(t *testing.T) {
	got := parseForks("1\t0/3000148\tno recovery target specified\n\n# note\n2\t1A/5000000\tbefore 2024-01-01\n")
	if diff := cmp.Diff(map[int32]pglogrepl.LSN{1: 0x3000148, 2: 0x1A05000000}, got); diff != "" {
		t.Error(diff)
	}
}

// Open dials nothing, so no host here is contacted.
func open(t *testing.T, url string) *DB {
	t.Helper()
	db, err := Open(connectors.Source{URL: url}, new(net.Dialer).DialContext)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	return db
}

func TestConnectionInheritsNothingFromOurEnvironment(t *testing.T) {
	passfile := filepath.Join(t.TempDir(), "pgpass")
	if err := os.WriteFile(passfile, []byte("*:*:*:*:operators\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"PGPASSWORD": "operators", "PGPASSFILE": passfile, "PGPORT": "1",
		"PGOPTIONS": "-c role=admin", "PGTZ": "Asia/Tokyo",
		"PGSSLMODE": "disable", "PGSSLROOTCERT": "/missing", "PGSSLCERT": "/missing", "PGSSLKEY": "/missing",
	} {
		t.Setenv(name, value)
	}
	config := open(t, "postgres://cdc@db.example.com/shop").locator.locate(t.Context())
	if config.Password != "" || config.Port != 5432 ||
		config.RuntimeParams["options"] != "" || config.RuntimeParams["timezone"] != "" ||
		config.TLSConfig == nil || len(config.TLSConfig.Certificates) > 0 {
		t.Errorf("got %+v", config.Config)
	}
}

func TestServerIsVerifiedOffLoopbackUnlessTheStringSaysOtherwise(t *testing.T) {
	for url, want := range map[string]bool{
		"postgres://u@db.example.com/d":                 true,
		"postgres://u@localhost.example.com/d":          true,
		"postgres://u@127.0.0.1/d?sslmode=verify-full":  true,
		"postgres://u@db.example.com/d?sslmode=require": false,
		"postgres://u@db.example.com/d?sslmode=disable": false,
		"postgres://u@localhost/d":                      false,
	} {
		config := open(t, url).locator.locate(t.Context())
		got := config.TLSConfig != nil && !config.TLSConfig.InsecureSkipVerify && len(config.Fallbacks) == 0
		if got != want {
			t.Errorf("%s: verified = %v", url, got)
		}
	}
}
