package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/headgate-cdc/headgate/connectors"
)

// asksBeforeLeaving reports whether the browser would ask before a reload.
func (b *browser) asksBeforeLeaving() bool {
	b.tb.Helper()
	return evaluate[bool](b, `!dispatchEvent(new Event("beforeunload", {cancelable: true}))`)
}

func (b *browser) isTicked(name string) bool {
	b.tb.Helper()
	return evaluate[bool](b, `(`+control+`).checked`, name)
}

func (b *browser) valueOf(name string) string {
	b.tb.Helper()
	return evaluate[string](b, `(`+control+`).value`, name)
}

func TestWizardStreamsExactlyWhatItShows(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	source := newSource(t, usersTable+";"+simpleTable+`; CREATE TABLE salaries (id int PRIMARY KEY); CREATE TABLE logs (id int PRIMARY KEY)`)
	site.startWorker()
	tenant := site.newTenant()
	b := site.newBrowser()
	b.signIn(tenant.APIKey)
	b.click("Connect a database")
	b.see("Where is your database?")
	if b.asksBeforeLeaving() {
		t.Error("an empty wizard asks before a reload")
	}
	b.fill("Connection string", source.url)
	if !b.asksBeforeLeaving() {
		t.Error("a reload would lose the draft unasked")
	}
	b.pressEnter()
	b.click("Choose tables")
	b.click("All of public, with future tables")
	b.see("4 chosen")
	b.click("public.salaries")
	b.click("Columns of public.users")
	b.choose("What to send of ssn", "exclude")
	b.fill("Only the rows where", "id > 2")
	b.click("Review")
	b.see("public.logs", "rows where id > 2")
	b.choose("The table to preview", "public.users")
	b.see("No row matches the row filter")

	// Forward after a change shows a new review.
	b.click("Back")
	b.click("public.logs")
	b.see("2 chosen")
	evaluate[bool](b, `history.forward(); true`)
	b.see("What will happen")
	if shown := evaluate[string](b, `document.body.innerText`); strings.Contains(shown, "public.logs") || strings.Contains(shown, "public.salaries") {
		t.Errorf("the review has a table that was unticked:\n%s", shown)
	}
	b.click("Start streaming")
	b.see("Every committed change goes to Kafka")
	c := &connector{tb: t, tenant: tenant, name: "app"}
	if saved := c.read(); fmt.Sprint(saved.ExcludeTables) != "[public.logs public.salaries]" || len(saved.Status.Topics) != 2 {
		t.Fatalf("it excludes %s, and streams %+v", saved.ExcludeTables, saved.Status.Topics)
	}

	// The wizard follows a rename, and previews a wildcard that skips a table.
	source.exec(`ALTER TABLE users RENAME ssn TO tax`, `CREATE TABLE keyless (v text)`)
	c.awaitEntry("public.users (without tax; rows where id > 2)")
	b.click("Edit")
	b.click("Choose tables")
	if b.isTicked("public.salaries") || !b.isTicked("public.t") {
		t.Error("the boxes do not say what is streamed")
	}
	b.click("Columns of public.users")
	if rule := b.valueOf("What to send of tax"); rule != "exclude" {
		t.Errorf("the renamed column is shown as %s", rule)
	}
	b.click("public.logs")
	b.click("Review")
	b.see("excludeTables: public.logs, public.salaries → public.salaries", "public.keyless is left out")
	b.copyable("the event")
	b.click("Save")
	b.see("Saved app.")

	// A table that comes back is shown with its rules, and can be revealed there.
	c.awaitStatus(nothingPending)
	check(t, c.put(named("t")))
	b.click("Edit")
	b.click("Choose tables")
	b.click("Columns of public.users")
	if rule := b.valueOf("What to send of tax"); rule != "exclude" {
		t.Errorf("the column that was hidden is shown as %s", rule)
	}
	b.choose("What to send of tax", "send")
	b.click("Review")
	b.see("that have so far been hidden will be sent")
	b.click("Save")
	c.awaitEntry("public.users (rows where id > 2; keptRules: ignore)")
}

func TestWizardLeadsARoleThatOwnsNothingToAStream(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	source := newSource(t, simpleTable)
	source.admin.exec(usersTable, `INSERT INTO users VALUES (3, 'secret-3', 'passes'); GRANT SELECT ON users TO app`)
	site.startWorker()
	b := site.newBrowser()
	b.signIn(site.newTenant().APIKey)
	b.click("Connect a database")
	b.fill("Connection string", source.url)
	b.pressEnter()
	b.click("Choose tables")
	b.click("Columns of public.users")
	b.fill("Only the rows where", "id > 2")
	b.click("Review")
	b.see("1 problem to fix first")
	source.admin.exec(b.copyable("the SQL"))
	b.click("Check again")
	b.click("Start streaming")
	b.see("Every committed change goes to Kafka", "passes")
	if evaluate[bool](b, `document.body.innerHTML.includes("secret-1")`) {
		t.Error("a row that the filter leaves out was sent")
	}
}

func TestConnectorPageTellsOfTablesThatWaitForAPerson(t *testing.T) {
	t.Parallel()
	const long = "customer_shipping_addresses_history"
	p := newPipeline(t, usersTable+";"+simpleTable+`; INSERT INTO t VALUES (1, 'a'); CREATE TABLE `+long+` (id int PRIMARY KEY)`,
		tables(excluding("users", "ssn"), excluding("t"), excluding(long)), func(spec *connectors.Spec) { spec.OnGap = connectors.Wait })
	b := p.site.newBrowser()
	b.signIn(p.tenant.APIKey)
	const isRed = `document.querySelector(".state").matches(".bad")`

	p.source.exec(`ALTER TABLE t ALTER v TYPE text USING upper(v)`)
	b.see("Needs copy", "Use “Copy now” on the connector's page.")
	b.click("shop")
	b.see("1 table needs a copy")
	if !evaluate[bool](b, isRed) || evaluate[bool](b, "/POST|`/.test(document.body.innerText)") {
		t.Errorf("the card is not red, or speaks of the API:\n%s", evaluate[string](b, `document.body.innerText`))
	}
	b.audit()
	b.click("Keep as it is")
	b.click("Keep them")
	b.see("Every committed change goes to Kafka")

	p.source.exec(`ALTER TABLE users ADD copy text`, `DROP TABLE t`)
	b.see("1 table was dropped", "public.users has 1 new column: copy")
	if !evaluate[bool](b, isRed) || evaluate[bool](b, `document.body.innerText.includes("Copy now")`) {
		t.Error("the card is not red, or offers a copy of a dropped table")
	}
	b.audit()
	b.click("Send")
	b.click("Send the columns")
	p.awaitStatus(func(s connectors.Status) bool { return len(s.HeldColumns) == 0 })

	b.do(chromedp.EmulateViewport(360, 800))
	for _, word := range evaluate[[]string](b, `[...document.querySelectorAll("#tables td code")].flatMap((name) => [...name.childNodes]).filter((word) => {
		const range = new Range();
		range.selectNode(word);
		return word.nodeType === Node.TEXT_NODE && range.getClientRects().length > 1;
	}).map((word) => word.data)`) {
		t.Errorf("on a phone, %q is broken", word)
	}

	b.do(chromedp.EmulateViewport(1280, 800))

	// The source is gone, so the deletion waits. A second request cannot save the topics, and must not say that it does.
	p.source.admin.exec(`ALTER ROLE app NOLOGIN`)
	b.click("Delete")
	b.click("Also delete its topics")
	b.fill("Type shop to confirm", "shop")
	b.pressEnter()
	b.see("choose “Stop waiting”")
	b.click("shop")
	b.click("Stop waiting")
	b.see("Its topics are deleted too")
}
