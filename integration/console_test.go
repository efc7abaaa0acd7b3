package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

const markup = `<img src=x onerror=alert(1)>`

func TestConsoleLeadsFromOnboardingThroughAMendedPreflightToALiveRow(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	source := newSource(t, `CREATE TABLE users (id int PRIMARY KEY, email text, card text); INSERT INTO users VALUES (1, 'a@example.com', 'Visa Gold');
		CREATE TABLE "`+markup+`" (id int, "`+markup+`" text); CREATE TABLE other (id int PRIMARY KEY)`)
	source.admin.exec(`ALTER ROLE app NOREPLICATION PASSWORD 'p@ss/#?% w''ord'`)
	admin, owner := source.admin, strings.Replace(source.url, ":"+sourcePassword, "", 1)
	site.startWorker()
	b := site.newBrowser()

	b.signIn(site.key)
	b.see("No tenant yet")
	b.click("Onboard a tenant")
	b.fill("Name", "Acme Inc")
	b.pressEnter()
	b.see("Use 1 to 40 lower-case letters")
	b.fill("Name", site.id)
	b.pressEnter()
	key := b.copyable("the API key")
	site.secrets = append(site.secrets, key)
	b.audit()
	b.click("I have saved it")
	b.see("No connector yet")
	b.click("Sign out")

	b.see("Sign in to Headgate")
	b.fill("API key", key+"x")
	b.pressEnter()
	b.see("This key is not known")
	b.audit()
	b.fill("API key", " "+key)
	b.pressEnter()
	b.click("Connect a database")
	b.fill("Connection string", "psql '"+owner+"'")
	b.fill("Password", "p@ss/#?% w'ord")
	b.pressEnter()
	b.see("1 problem to fix first", "may not open a replication connection")
	b.audit()
	admin.exec(b.copyable("the SQL"))
	b.click("Check again")
	b.see("Your database is ready")

	b.click("Choose tables")
	b.click("Columns of public.users")
	b.choose("What to send of card", "exclude")
	b.choose("What to send of email", "redact")
	b.click(`public."` + markup + `"`)
	b.see("2 chosen")
	b.audit()
	b.click("Review")
	b.see("1 problem to fix first", "has no primary key")
	admin.exec(b.copyable("the SQL"))
	b.click("Check again")
	if event := b.copyable("the event"); !strings.Contains(event, `"email": "***"`) || strings.Contains(event, "card") {
		t.Errorf("the preview is %s", event)
	}
	b.audit()
	if left := source.leftovers(); slices.ContainsFunc(left, func(thing string) bool { return !strings.HasPrefix(thing, "session") }) {
		t.Errorf("before the start, the source has %q", left)
	}
	b.click("Start streaming")

	b.see("Streaming", site.id+".app.public.users", `"***"`)
	admin.exec(`INSERT INTO "`+markup+`" VALUES (7, 'plain')`, `UPDATE "`+markup+`" SET "`+markup+`" = '`+markup+`'`)
	b.see(`"`+markup+`"`, "Update")
	if changed := evaluate[[]string](b, `[...document.querySelector(".detail .changed").querySelectorAll("td")].map((e) => e.innerText)`); !slices.Equal(changed, []string{`"plain"`, `"` + markup + `"`}) {
		t.Errorf("before and after are %q", changed)
	}
	if evaluate[bool](b, `!!document.querySelector("main img") || /Visa Gold|a@example|ss%%2F/.test(document.documentElement.outerHTML)`) {
		t.Error("the page has a table's markup, a hidden value or the password")
	}
	b.audit()
}

func TestOperatorLowersALimitAndSeesTheTenantThrottled(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable+`; INSERT INTO t SELECT n, (SELECT string_agg(md5(n || '-' || m), '') FROM generate_series(1, 50) m) FROM generate_series(1, 2000) n`)
	p.site.onboard("-calm", tenants.Overrides{})
	b := p.site.newBrowser()
	b.signIn(p.site.key)
	b.click(p.tenant.Name)
	b.click("Settings")
	b.fill("Storage", "a little")
	b.pressEnter()
	b.see("Write it like 10 GiB")
	b.audit()
	b.fill("Storage", "1 MiB")
	b.pressEnter()
	b.see("The limits are in force")
	p.tenant.requireTold(tenants.LimitsChanged, "Set storageBytes to 1 MiB.")

	b.click("Fleet")
	b.see("Every tenant, worst first")
	eventually(t, func() error {
		p.source.exec(`UPDATE t SET v = v || 'x' WHERE id = 1`)
		return unless(p.status().State == connectors.Throttled, "it is not throttled")
	})
	p.site.run(meter, catchUp, catchUp)
	b.see("Throttled", "of 1.0 MiB")
	b.audit()
	b.click("shop")
	b.see("Throttled", "These rows belong to "+p.tenant.Name)
	p.tenant.requireTold(tenants.RowDataSeen)
	b.click("Show the rows")
	b.see("The record at offset")
	p.tenant.requireTold(tenants.RowDataSeen, "Watched")

	for path, shows := range map[string]string{"/plans": "default", "/plans/default": "Retention", "/workers": "Live", "/audit": "Set storageBytes", "/keys": "No named key", "/nowhere": "no such page"} {
		b.open(path)
		b.see(shows)
		b.audit()
	}
}

func TestTenantRunsAConnectorFromTheConsole(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable+`; INSERT INTO t VALUES (1, 'hidden'); CREATE SCHEMA shards;
		DO $$ BEGIN FOR n IN 1..1000 LOOP EXECUTE format('CREATE TABLE shards.part_%s (id int PRIMARY KEY)', n); END LOOP; END $$`,
		tables(connectors.TableEntry{Name: "T", Choice: connectors.Choice{Mask: map[string]connectors.Mask{"v": "truncate:2"}}}))
	b := p.site.newBrowser()
	b.signIn(p.tenant.APIKey)
	b.click("shop")

	b.click("Edit")
	b.click("Choose tables")
	b.fill("Search the tables", "PART_777")
	b.click("Tick all shown")
	b.see("2 chosen")
	b.click("Review")
	b.see("tables: with shards.part_777", "copied, then streamed")
	b.click("Back")
	b.click("Review")
	b.click("Save")
	b.see("Saved shop.", p.prefix+".shards.part_777")
	if saved := must(p.tenant.api.Connector(t.Context(), p.tenant.Name, p.name))(t).Tables; fmt.Sprint(saved) != `[{"name":"T","mask":{"v":"truncate:2"}} shards.part_777]` {
		t.Errorf("the tables are %s", saved)
	}

	b.click("Pause")
	b.see("Those changes are then lost")
	b.audit()
	b.click("Pause")
	b.click("Resume")
	p.awaitStatus(func(s connectors.Status) bool { return s.State == connectors.Streaming && s.Pending == "" })
	p.plant(1, `{"id":1,"v":"no"}`)
	b.click("Verify")
	b.click("Verify")
	b.see("The topics differ from their tables")
	b.audit()
	b.click("Repair")
	b.see("Some rows differed")

	p.restartWorker(func() {
		p.source.await(`SELECT NOT active FROM pg_replication_slots WHERE slot_name = $1`, p.slot)
		p.source.exec(`SELECT pg_drop_replication_slot('` + p.slot + `')`)
	})
	b.click("shop")
	b.click("Copy now")
	b.see("a truncate event comes first")
	b.click("Copy")
	b.see("Every committed change goes to Kafka")

	b.click("All settings, as YAML")
	b.fill("The spec, in YAML", "name: shop\ntabels: []")
	b.click("Save")
	b.see(`2: tabels: there is no such field; did you mean "tables"?`)
	b.audit()

	var read kadm.Offsets
	read.AddOffset(p.topic("t"), 0, 0, -1)
	check(t, kadm.NewClient(p.tenant.kafkaClient()).CommitAllOffsets(t.Context(), p.tenant.Kafka.GroupPrefix+"app", read))
	p.tenant.listen(http.StatusOK)
	for _, page := range [][2]string{{"Consumers", p.tenant.Name + ".app"}, {"API keys", "Rotate"}, {"Webhooks", "All kinds"}, {"Activity", "Paused the connector."}, {"Settings", "Keeping records"}, {"Connectors", "Streaming"}} {
		b.click(page[0])
		b.see(page[1])
		b.audit()
	}

	b.click("shop")
	b.click("Delete")
	b.fill("Type shop to confirm", "shop")
	b.pressEnter()
	b.see("No connector yet")
	b.click("Usage")
	b.see("Kept", "(deleted)")
	b.audit()
}
