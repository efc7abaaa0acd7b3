package console

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
)

// asksBeforeLeaving reports whether the browser would ask before a reload.
func asksBeforeLeaving(b *harness.Browser) bool {
	b.TB.Helper()
	return harness.Evaluate[bool](b, `!dispatchEvent(new Event("beforeunload", {cancelable: true}))`)
}

func isTicked(b *harness.Browser, name string) bool {
	b.TB.Helper()
	return harness.Evaluate[bool](b, `(`+harness.FindControl+`).checked`, name)
}

func valueOf(b *harness.Browser, name string) string {
	b.TB.Helper()
	return harness.Evaluate[string](b, `(`+harness.FindControl+`).value`, name)
}

func TestWizardStreamsExactlyWhatItShows(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.UsersTable+";"+harness.SimpleTable+`;
		CREATE TABLE salaries (id int PRIMARY KEY); CREATE TABLE logs (id int PRIMARY KEY)`)
	site.StartWorker()
	tenant := site.NewTenant()
	b := site.NewBrowser()
	b.SignIn(tenant.APIKey)
	b.Click("Connect a database")
	b.See("Where is your database?")
	if asksBeforeLeaving(b) {
		t.Error("an empty wizard asks before a reload")
	}
	b.Fill("Connection string", source.URL)
	if !asksBeforeLeaving(b) {
		t.Error("a reload would lose the draft unasked")
	}
	b.PressEnter()
	b.Click("Choose tables")
	b.Click("All of public, with future tables")
	b.See("4 chosen")
	b.Click("public.salaries")
	b.Click("Columns of public.users")
	b.Choose("What to send of ssn", "exclude")
	b.Fill("Only the rows where", "id > 2")
	b.Click("Review")
	b.See("public.logs", "rows where id > 2")
	b.Choose("The table to preview", "public.users")
	b.See("No row matches the row filter")

	// Forward after a change shows a new review.
	b.Click("Back")
	b.Click("public.logs")
	b.See("2 chosen")
	harness.Evaluate[bool](b, `history.forward(); true`)
	b.See("What will happen")
	shown := harness.Evaluate[string](b, `document.body.innerText`)
	if strings.Contains(shown, "public.logs") || strings.Contains(shown, "public.salaries") {
		t.Errorf("the review has a table that was unticked:\n%s", shown)
	}
	b.Click("Start streaming")
	b.See("Every committed change goes to Kafka")
	c := &harness.Connector{TB: t, Tenant: tenant, Name: "app"}
	saved := c.Read()
	if fmt.Sprint(saved.ExcludeTables) != "[public.logs public.salaries]" || len(saved.Status.Topics) != 2 {
		t.Fatalf("it excludes %s, and streams %+v", saved.ExcludeTables, saved.Status.Topics)
	}

	// The wizard follows a rename, and previews a wildcard that skips a table.
	source.Exec(`ALTER TABLE users RENAME ssn TO tax`, `CREATE TABLE keyless (v text)`)
	c.AwaitEntry("public.users (without tax; rows where id > 2)")
	b.Click("Edit")
	b.Click("Choose tables")
	if isTicked(b, "public.salaries") || !isTicked(b, "public.t") {
		t.Error("the boxes do not say what is streamed")
	}
	b.Click("Columns of public.users")
	if rule := valueOf(b, "What to send of tax"); rule != "exclude" {
		t.Errorf("the renamed column is shown as %s", rule)
	}
	b.Click("public.logs")
	b.Click("Review")
	b.See("excludeTables: public.logs, public.salaries → public.salaries", "public.keyless is left out")
	b.Copyable("the event")
	b.Click("Save")
	b.See("Saved app.")

	// A table that comes back is shown with its rules, and can be revealed there.
	c.AwaitStatus(harness.NothingPending)
	harness.Check(t, c.Put(harness.WithTableNames("t")))
	b.Click("Edit")
	b.Click("Choose tables")
	b.Click("Columns of public.users")
	if rule := valueOf(b, "What to send of tax"); rule != "exclude" {
		t.Errorf("the column that was hidden is shown as %s", rule)
	}
	b.Choose("What to send of tax", "send")
	b.Click("Review")
	b.See("that have so far been hidden will be sent")
	b.Click("Save")
	c.AwaitEntry("public.users (rows where id > 2; keptRules: ignore)")
}

func TestWizardLeadsARoleThatOwnsNothingToAStream(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.SimpleTable)
	source.Admin.Exec(harness.UsersTable,
		`INSERT INTO users VALUES (3, 'secret-3', 'passes'); GRANT SELECT ON users TO app`)
	site.StartWorker()
	b := site.NewBrowser()
	b.SignIn(site.NewTenant().APIKey)
	b.Click("Connect a database")
	b.Fill("Connection string", source.URL)
	b.PressEnter()
	b.Click("Choose tables")
	b.Click("Columns of public.users")
	b.Fill("Only the rows where", "id > 2")
	b.Click("Review")
	b.See("1 problem to fix first")
	source.Admin.Exec(b.Copyable("the SQL"))
	b.Click("Check again")
	b.Click("Start streaming")
	b.See("Every committed change goes to Kafka", "passes")
	if harness.Evaluate[bool](b, `document.body.innerHTML.includes("secret-1")`) {
		t.Error("a row that the filter leaves out was sent")
	}
}

func TestConnectorPageTellsOfTablesThatWaitForAPerson(t *testing.T) {
	t.Parallel()
	const long = "customer_shipping_addresses_history"
	p := harness.NewPipeline(t, harness.UsersTable+";"+harness.SimpleTable+
		`; INSERT INTO t VALUES (1, 'a'); CREATE TABLE `+long+` (id int PRIMARY KEY)`,
		harness.WithTables(harness.Excluding("users", "ssn"), harness.Excluding("t"), harness.Excluding(long)),
		func(spec *connectors.Spec) { spec.OnGap = connectors.Wait })
	b := p.Site.NewBrowser()
	b.SignIn(p.Tenant.APIKey)
	const isRed = `document.querySelector(".state").matches(".bad")`

	p.Source.Exec(`ALTER TABLE t ALTER v TYPE text USING upper(v)`)
	b.See("Needs copy", "Use “Copy now” on the connector's page.")
	b.Click("shop")
	b.See("1 table needs a copy")
	if !harness.Evaluate[bool](b, isRed) || harness.Evaluate[bool](b, "/POST|`/.test(document.body.innerText)") {
		t.Errorf("the card is not red, or speaks of the API:\n%s", harness.Evaluate[string](b, `document.body.innerText`))
	}
	b.Audit()
	b.Click("Keep as it is")
	b.Click("Keep them")
	b.See("Every committed change goes to Kafka")

	p.Source.Exec(`ALTER TABLE users ADD copy text`, `DROP TABLE t`)
	b.See("1 table was dropped", "public.users has 1 new column: copy")
	if !harness.Evaluate[bool](b, isRed) || harness.Evaluate[bool](b, `document.body.innerText.includes("Copy now")`) {
		t.Error("the card is not red, or offers a copy of a dropped table")
	}
	b.Audit()
	b.Click("Send")
	b.Click("Send the columns")
	p.AwaitStatus(func(s connectors.Status) bool { return len(s.HeldColumns) == 0 })

	b.Do(chromedp.EmulateViewport(360, 800))
	for _, word := range harness.Evaluate[[]string](b,
		`[...document.querySelectorAll("#tables td code")].flatMap((name) => [...name.childNodes]).filter((word) => {
		const range = new Range();
		range.selectNode(word);
		return word.nodeType === Node.TEXT_NODE && range.getClientRects().length > 1;
	}).map((word) => word.data)`) {
		t.Errorf("on a phone, %q is broken", word)
	}

	b.Do(chromedp.EmulateViewport(1280, 800))

	// The source is gone, so the deletion waits. A second request cannot save the topics, and must not say that it does.
	p.Source.Admin.Exec(`ALTER ROLE app NOLOGIN`)
	b.Click("Delete")
	b.Click("Also delete its topics")
	b.Fill("Type shop to confirm", "shop")
	b.PressEnter()
	b.See("choose “Stop waiting”")
	b.Click("shop")
	b.Click("Stop waiting")
	b.See("Its topics are deleted too")
}

func TestWizardLeadsAMySQLSchemaWithCascadesToAStream(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewMySQL(t, harness.MariaDB, `
		CREATE TABLE Films (id int PRIMARY KEY, title text);
		CREATE TABLE rentals (id int PRIMARY KEY, film int, FOREIGN KEY (film) REFERENCES Films (id) ON DELETE CASCADE);
		INSERT INTO Films VALUES (1, 'Metropolis')`, "--binlog-expire-logs-seconds=864000")
	site.StartWorker()
	tenant := site.NewTenant()
	b := site.NewBrowser()
	b.SignIn(tenant.APIKey)
	b.Click("Connect a database")
	b.Click("How to prepare MySQL or MariaDB")
	source.Exec(strings.ReplaceAll(b.Copyable("the SQL for MySQL or MariaDB"), "<secret>", "p#ss"))
	b.Fill("Connection string", fmt.Sprintf("jdbc:mariadb://127.0.0.1:%d/shop?user=headgate", source.Server.Port))
	b.Fill("Password", "p#ss")
	b.PressEnter()
	b.Click("Choose tables")
	b.Click("Tick all shown")
	b.Audit()
	b.Click("Review")
	b.See("1 problem to fix first", "go back and tick")
	b.Click("Back")
	b.Click("Repair cascades by comparison")
	b.Click("Review")
	b.Click("Start streaming")
	b.See("Every committed change goes to Kafka", "Metropolis", "left of 10 days")
	shown := harness.Evaluate[string](b, `document.body.textContent`)
	if regexp.MustCompile(`[sS]lot|WAL`).MatchString(shown) {
		t.Errorf("the page speaks of a slot:\n%s", shown)
	}
	saved := (&harness.Connector{TB: t, Tenant: tenant, Name: "shop"}).Read()
	if saved.Cascades != connectors.RepairCascades || len(saved.Status.Topics) != 2 {
		t.Errorf("cascades is %q, and it streams %+v", saved.Cascades, saved.Status.Topics)
	}
}
