package integration

import (
	"net/http"
	"testing"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
)

const usersTable = `CREATE TABLE users (id int PRIMARY KEY, ssn text, note text); INSERT INTO users VALUES (1, 'secret-1', 'a')`

func excluding(table string, columns ...string) connectors.TableEntry {
	return connectors.TableEntry{Name: table, Choice: connectors.Choice{Exclude: columns}}
}

func (c *connector) read() connectors.Connector {
	c.tb.Helper()
	return must(c.tenant.api.Connector(c.tb.Context(), c.tenant.Name, c.name))(c.tb)
}

func TestStaleSpecOverwritesNothing(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, usersTable, named("users"))
	api, tenant := p.tenant.api, p.tenant.Name
	first := p.read()
	p.pause()
	if now := p.read(); now.ETag != first.ETag || now.ETag == "" {
		t.Fatalf("a pause has changed the ETag from %s to %s", first.ETag, now.ETag)
	}

	b := p.site.newBrowser()
	b.signIn(p.tenant.APIKey)
	b.open("/t/" + tenant + "/connectors/shop/spec")
	check(t, p.put(tables(excluding("users", "ssn"))))
	b.click("Save")
	b.see("was changed after you opened this page", "ssn")

	b.open("/t/" + tenant + "/connectors/shop/edit")
	b.click("Choose tables")
	b.click("Review")
	b.see("What will happen")
	check(t, p.put(tables(excluding("users", "ssn", "note"))))
	b.click("Save")
	b.see("was changed after you opened this page", "note")

	stale := api.IfMatch(first.ETag)
	_, err := stale.ChangeConnector(t.Context(), tenant, first.Spec)
	requireProblem(t, err, http.StatusPreconditionFailed, "has been changed since")
	_, err = stale.DeleteConnector(t.Context(), tenant, p.name)
	requireProblem(t, err, http.StatusPreconditionFailed)
	last := p.read()
	if len(last.Tables[0].Exclude) != 2 {
		t.Fatalf("the tables are %s", last.Tables)
	}

	// Both requests pass the first check, since the preflight lies between that and the lock.
	statuses := make(chan int)
	for _, column := range []string{"ssn", "note"} {
		go func() {
			spec := last.Spec
			spec.Tables = []connectors.TableEntry{excluding("users", column)}
			_, err := api.IfMatch(last.ETag).ChangeConnector(t.Context(), tenant, spec)
			statuses <- client.StatusOf(err)
		}()
	}
	if a, b := <-statuses, <-statuses; min(a, b) != 0 || max(a, b) != http.StatusPreconditionFailed {
		t.Errorf("two changes of one version got %d and %d", a, b)
	}

	p.delete(client.DeleteTopics)
	p.awaitGone()
	p.tenant.connect(specFor(p.source.url, "users"))
	_, err = stale.ChangeConnector(t.Context(), tenant, first.Spec)
	requireProblem(t, err, http.StatusPreconditionFailed)
}
