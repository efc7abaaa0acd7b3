package console

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

const markup = `<img src=x onerror=alert(1)>`

func TestConsoleLeadsFromOnboardingThroughAMendedPreflightToALiveRow(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, `CREATE TABLE users (id int PRIMARY KEY, email text, card text);
		INSERT INTO users VALUES (1, 'a@example.com', 'Visa Gold');
		CREATE TABLE "`+markup+`" (id int, "`+markup+`" text); CREATE TABLE other (id int PRIMARY KEY)`)
	source.Admin.Exec(`ALTER ROLE app NOREPLICATION PASSWORD 'p@ss/#?% w''ord'`)
	admin, owner := source.Admin, strings.Replace(source.URL, ":"+harness.SourcePassword, "", 1)
	site.StartWorker()
	b := site.NewBrowser()

	b.SignIn(site.Key)
	b.See("No tenant yet")
	b.Click("Onboard a tenant")
	b.Fill("Name", "Acme Inc")
	b.PressEnter()
	b.See("Use 1 to 40 lower-case letters")
	b.Fill("Name", site.ID)
	b.PressEnter()
	key := b.Copyable("the API key")
	site.Secrets = append(site.Secrets, key)
	b.Audit()
	b.Click("I have saved it")
	b.See("No connector yet")
	b.Click("Sign out")

	b.See("Sign in to Headgate")
	b.Fill("API key", key+"x")
	b.PressEnter()
	b.See("This key is not known")
	b.Audit()
	b.Fill("API key", " "+key)
	b.PressEnter()
	b.Click("Connect a database")
	b.Fill("Connection string", "psql '"+owner+"'")
	b.Fill("Password", "p@ss/#?% w'ord")
	b.PressEnter()
	b.See("1 problem to fix first", "may not open a replication connection")
	b.Audit()
	admin.Exec(b.Copyable("the SQL"))
	b.Click("Check again")
	b.See("Your database is ready")

	b.Click("Choose tables")
	b.Click("Columns of public.users")
	b.Choose("What to send of card", "exclude")
	b.Choose("What to send of email", "redact")
	b.Click(`public."` + markup + `"`)
	b.See("2 chosen")
	b.Audit()
	b.Click("Review")
	b.See("1 problem to fix first", "has no primary key")
	admin.Exec(b.Copyable("the SQL"))
	b.Click("Check again")
	if event := b.Copyable("the event"); !strings.Contains(event, `"email": "***"`) || strings.Contains(event, "card") {
		t.Errorf("the preview is %s", event)
	}
	b.Audit()
	left := source.Leftovers()
	if slices.ContainsFunc(left, func(thing string) bool { return !strings.HasPrefix(thing, "session") }) {
		t.Errorf("before the start, the source has %q", left)
	}
	b.Click("Start streaming")

	b.See("Streaming", site.ID+".app.public.users", `"***"`)
	admin.Exec(`INSERT INTO "`+markup+`" VALUES (7, 'plain')`, `UPDATE "`+markup+`" SET "`+markup+`" = '`+markup+`'`)
	b.See(`"`+markup+`"`, "Update")
	changed := harness.Evaluate[[]string](b,
		`[...document.querySelector(".detail .changed").querySelectorAll("td")].map((e) => e.innerText)`)
	if !slices.Equal(changed, []string{`"plain"`, `"` + markup + `"`}) {
		t.Errorf("before and after are %q", changed)
	}
	if harness.Evaluate[bool](b,
		`!!document.querySelector("main img") || /Visa Gold|a@example|ss%%2F/.test(document.documentElement.outerHTML)`) {
		t.Error("the page has a table's markup, a hidden value or the password")
	}
	b.Audit()
}

func TestOperatorLowersALimitAndSeesTheTenantThrottled(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`;
		INSERT INTO t SELECT n, (SELECT string_agg(md5(n || '-' || m), '') FROM generate_series(1, 50) m)
		FROM generate_series(1, 2000) n`)
	p.Site.Onboard("-calm", tenants.Overrides{})
	b := p.Site.NewBrowser()
	b.SignIn(p.Site.Key)
	b.Click(p.Tenant.Name)
	b.Click("Settings")
	b.Fill("Storage", "a little")
	b.PressEnter()
	b.See("Write it like 10 GiB")
	b.Audit()
	b.Fill("Storage", "1 MiB")
	b.PressEnter()
	b.See("The limits are in force")
	p.Tenant.RequireActivity(tenants.LimitsChanged, "Set storageBytes to 1 MiB.")

	b.Click("Fleet")
	b.See("Every tenant, worst first")
	harness.Eventually(t, func() error {
		p.Source.Exec(`UPDATE t SET v = v || 'x' WHERE id = 1`)
		return harness.Unless(p.Status().State == connectors.Throttled, "it is not throttled")
	})
	p.Site.RunWorkflows(harness.MeterSchedule, harness.CatchUpSchedule, harness.CatchUpSchedule)
	b.See("Throttled", "of 1.0 MiB")
	b.Audit()
	b.Click("shop")
	b.See("Throttled", "These rows belong to "+p.Tenant.Name)
	p.Tenant.RequireActivity(tenants.RowDataSeen)
	b.Click("Show the rows")
	b.See("The record at offset")
	p.Tenant.RequireActivity(tenants.RowDataSeen, "Watched")

	for path, shows := range map[string]string{
		"/plans": "default", "/plans/default": "Retention", "/workers": "Live", "/audit": "Set storageBytes",
		"/keys": "No named key", "/nowhere": "no such page",
	} {
		b.Open(path)
		b.See(shows)
		b.Audit()
	}
}

func TestTenantRunsAConnectorFromTheConsole(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; INSERT INTO t VALUES (1, 'hidden'); CREATE SCHEMA shards;
		DO $$ BEGIN FOR n IN 1..1000 LOOP EXECUTE format('CREATE TABLE shards.part_%s (id int PRIMARY KEY)', n);
		END LOOP; END $$`,
		harness.WithTables(connectors.TableEntry{
			Name: "T", Choice: connectors.Choice{Mask: map[string]connectors.Mask{"v": "truncate:2"}},
		}))
	b := p.Site.NewBrowser()
	b.SignIn(p.Tenant.APIKey)
	b.Click("shop")

	b.Click("Edit")
	b.Click("Choose tables")
	b.Fill("Search the tables", "PART_777")
	b.Click("Tick all shown")
	b.See("2 chosen")
	b.Click("Review")
	b.See("tables: with shards.part_777", "copied, then streamed")
	b.Click("Back")
	b.Click("Review")
	b.Click("Save")
	b.See("Saved shop.", p.Prefix+".shards.part_777")
	saved := harness.Must(p.Tenant.API.Connector(t.Context(), p.Tenant.Name, p.Name))(t).Tables
	if fmt.Sprint(saved) != `[{"name":"T","mask":{"v":"truncate:2"}} shards.part_777]` {
		t.Errorf("the tables are %s", saved)
	}

	b.Click("Pause")
	b.See("Those changes are then lost")
	b.Audit()
	b.Click("Pause")
	b.Click("Resume")
	p.AwaitStatus(func(s connectors.Status) bool { return s.State == connectors.Streaming && s.Pending == "" })
	p.PlantRecord(1, `{"id":1,"v":"no"}`)
	b.Click("Verify")
	b.Click("Verify")
	b.See("The topics differ from their tables")
	b.Audit()
	b.Click("Repair")
	b.See("Some rows differed")

	p.RestartWorker(func() {
		p.Source.Await(`SELECT NOT active FROM pg_replication_slots WHERE slot_name = $1`, p.Slot)
		p.Source.Exec(`SELECT pg_drop_replication_slot('` + p.Slot + `')`)
	})
	b.Click("shop")
	b.Click("Copy now")
	b.See("a truncate event comes first")
	b.Click("Copy")
	b.See("Every committed change goes to Kafka")

	b.Click("All settings, as YAML")
	b.Fill("The spec, in YAML", "name: shop\ntabels: []")
	b.Click("Save")
	b.See(`2: tabels: there is no such field; did you mean "tables"?`)
	b.Audit()

	var read kadm.Offsets
	read.AddOffset(p.Topic("t"), 0, 0, -1)
	harness.Check(t, kadm.NewClient(p.Tenant.KafkaClient()).CommitAllOffsets(t.Context(), p.Tenant.Kafka.GroupPrefix+"app",
		read))
	p.Tenant.AddWebhook(http.StatusOK)
	for _, page := range [][2]string{
		{"Consumers", p.Tenant.Name + ".app"},
		{"API keys", "Rotate"},
		{"Webhooks", "All kinds"},
		{"Activity", "Paused the connector."},
		{"Settings", "Keeping records"},
		{"Connectors", "Streaming"},
	} {
		b.Click(page[0])
		b.See(page[1])
		b.Audit()
	}

	b.Click("shop")
	b.Click("Delete")
	b.Fill("Type shop to confirm", "shop")
	b.PressEnter()
	b.See("No connector yet")
	b.Click("Usage")
	b.See("Kept", "(deleted)")
	b.Audit()
}
