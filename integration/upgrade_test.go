package integration

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/internal/fixture"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
)

// storedSite goes with a dump of a control database.
type storedSite struct {
	EncryptionKey, TenantKey string
	// Answers is what the API gave then, by path.
	Answers map[string]json.RawMessage
}

const storedBrokers = "HEADGATE_TENANT_BROKERS=kafka.example.com:9093"

func TestControlDatabaseOfEveryReleaseOpensWhole(t *testing.T) {
	t.Parallel()
	fixture.Each(t, "control/dump.sql", func(t *testing.T, path string, dump []byte) {
		var stored storedSite
		check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(filepath.Dir(path), "answers.json")))(t), &stored))
		site := planSite(t, must(binary())(t), storedBrokers)
		site.control.exec("SET ROLE "+site.id, string(dump))
		site.requireServerRefuses(nil, "--encryption-keys", "add that key again")
		site.start("worker").awaitLog(t, "add that key again")

		site.env = append(site.env, "HEADGATE_ENCRYPTION_KEYS="+secret.NewEncryptionKey()+","+stored.EncryptionKey)
		site.startServer()
		for path, was := range stored.Answers {
			_, answer := site.request(http.MethodGet, path, stored.TenantKey, "")
			fixture.RequireKept(t, was, []byte(answer), "lagSeconds", "lastUsedAt")
		}
		site.start("rekey").awaitLog(t, "None needs any key but the first")
	})
}

func TestServersMigrateTogetherAndANewerSchemaIsRefused(t *testing.T) {
	t.Parallel()
	site := planSite(t, must(binary())(t))
	worker := site.startWorker()
	worker.awaitLog(t, "has yet to be migrated")
	var servers []*process
	for range 4 {
		servers = append(servers, site.start("server", "HEADGATE_LISTEN=127.0.0.1:0"))
	}
	for _, server := range servers {
		eventually(t, func() error {
			if server.ended() {
				t.Fatal("a server has ended")
			}
			return unless(strings.Contains(server.log(), "serving"), "a server has yet to serve")
		})
		server.kill()
	}
	site.control.await(`SELECT count(*) = 1 FROM workers`)
	if twice := query[int](site.control, `SELECT count(*) - count(DISTINCT version_id) FROM goose_db_version WHERE version_id > 0`); twice != 0 {
		t.Errorf("%d migrations ran twice", twice)
	}

	site.control.exec(`INSERT INTO goose_db_version (version_id, is_applied) SELECT max(version_id) + 1, true FROM goose_db_version`)
	for _, command := range []string{"migrate", "server", "worker", "rekey"} {
		requireOneLine(t, t.TempDir(), site.env, []string{command}, "migrated by a newer Headgate", "run that version")
	}
	if worker.ended() {
		t.Error("a running worker must outlast the migration of a rolling upgrade")
	}
}

func TestUpgradeCountsConnectorsThatWereDeletedBeforeIt(t *testing.T) {
	t.Parallel()
	site := planSite(t, must(binary())(t))
	site.control.exec("SET ROLE "+site.id, string(must(os.ReadFile("../internal/fixture/testdata/0.1.0/control/dump.sql"))(t)))
	site.control.exec(`INSERT INTO public.hourly_usage (hour, tenant_id, connector_name, tenant_name, bytes_written, events_written)
		SELECT '2025-03-01', id, unnest(ARRAY['gone', 'shop']), name, 9000, 300 FROM public.tenants ORDER BY created_at LIMIT 2`)
	site.start("migrate")
	site.control.await(`SELECT to_regclass('public.deleted_usage') IS NOT NULL`)
	got := query[string](site.control, `SELECT string_agg(connector_name || ' ' || events_written, ', ' ORDER BY connector_name) FROM public.deleted_usage WHERE connector_name IN ('gone', 'shop')`)
	if got != "gone 300, shop 300" {
		t.Errorf("the deleted connectors have written %s", got)
	}
}
