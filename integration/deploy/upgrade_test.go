package deploy

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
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
		harness.Check(t, json.Unmarshal(harness.Must(os.ReadFile(filepath.Join(filepath.Dir(path), "answers.json")))(t),
			&stored))
		site := harness.PlanSite(t, harness.Binary(t), storedBrokers)
		site.Control.Exec("SET ROLE "+site.ID, string(dump))
		site.RequireServerRefuses(nil, "--encryption-keys", "add that key again")
		site.Start("worker").AwaitLog(t, "add that key again")

		site.Env = append(site.Env, "HEADGATE_ENCRYPTION_KEYS="+secret.NewEncryptionKey()+","+stored.EncryptionKey)
		site.StartServer()
		for path, was := range stored.Answers {
			_, answer := site.Request(http.MethodGet, path, stored.TenantKey, "")
			fixture.RequireKept(t, was, []byte(answer), "lagSeconds", "lastUsedAt")
		}
		site.Start("rekey").AwaitLog(t, "None needs any key but the first")
	})
}

func TestServersMigrateTogetherAndANewerSchemaIsRefused(t *testing.T) {
	t.Parallel()
	site := harness.PlanSite(t, harness.Binary(t))
	worker := site.StartWorker()
	worker.AwaitLog(t, "has yet to be migrated")
	var servers []*harness.Process
	for range 4 {
		servers = append(servers, site.Start("server", "HEADGATE_LISTEN=127.0.0.1:0"))
	}
	for _, server := range servers {
		harness.Eventually(t, func() error {
			if server.Ended() {
				t.Fatal("a server has ended")
			}
			return harness.Unless(strings.Contains(server.Log(), "serving"), "a server has yet to serve")
		})
		server.Kill()
	}
	site.Control.Await(`SELECT count(*) = 1 FROM workers`)
	twice := harness.Query[int](site.Control,
		`SELECT count(*) - count(DISTINCT version_id) FROM goose_db_version WHERE version_id > 0`)
	if twice != 0 {
		t.Errorf("%d migrations ran twice", twice)
	}

	site.Control.Exec(`INSERT INTO goose_db_version (version_id, is_applied) SELECT max(version_id) + 1, true
		FROM goose_db_version`)
	for _, command := range []string{"migrate", "server", "worker", "rekey"} {
		harness.RequireOneLine(t, t.TempDir(), site.Env, []string{command}, "migrated by a newer Headgate",
			"run that version")
	}
	if worker.Ended() {
		t.Error("a running worker must outlast the migration of a rolling upgrade")
	}
}

func TestUpgradeCountsConnectorsThatWereDeletedBeforeIt(t *testing.T) {
	t.Parallel()
	site := harness.PlanSite(t, harness.Binary(t))
	site.Control.Exec("SET ROLE "+site.ID,
		string(harness.Must(os.ReadFile("../../internal/fixture/testdata/0.1.0/control/dump.sql"))(t)))
	site.Control.Exec(`INSERT INTO public.hourly_usage (hour, tenant_id, connector_name, tenant_name, bytes_written,
		events_written)
		SELECT '2025-03-01', id, unnest(ARRAY['gone', 'shop']), name, 9000, 300
		FROM public.tenants ORDER BY created_at LIMIT 2`)
	site.Start("migrate")
	site.Control.Await(`SELECT to_regclass('public.deleted_usage') IS NOT NULL`)
	got := harness.Query[string](site.Control, `SELECT string_agg(connector_name || ' ' || events_written, ', '
		ORDER BY connector_name) FROM public.deleted_usage WHERE connector_name IN ('gone', 'shop')`)
	if got != "gone 300, shop 300" {
		t.Errorf("the deleted connectors have written %s", got)
	}
}
