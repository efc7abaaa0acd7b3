package integration

import (
	"flag"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/integration/link"
)

var idleFor = flag.Duration("idle", pgdb.SenderTimeout+15*time.Second, "how long a source is left idle")

func (s *sourceServer) behindLink() (*link.Link, string) {
	address := fmt.Sprint("127.0.0.1:", s.server.Port)
	l := must(link.Open("127.0.0.1:0", address, link.Postgres()))(s.tb)
	s.tb.Cleanup(l.Close)
	return l, strings.Replace(s.url, address, l.Address(), 1) + "?sslmode=disable"
}

// One pipeline is left idle for longer than any timeout, while the other's proxy stops forwarding.
func TestStalledConnectionIsReplacedAndAnIdleOneIsKept(t *testing.T) {
	t.Parallel()
	idle := newPipeline(t, simpleTable)
	const walsender = `SELECT active_pid FROM pg_replication_slots`
	before, since := query[int](idle.source.admin, walsender), query[string](idle.source.admin, `SELECT now()::text`)

	p := &pipeline{site: newSite(t), source: newSource(t, simpleTable)}
	proxy, url := p.source.behindLink()
	p.worker, p.connector = p.site.startWorker(), p.site.newTenant().connect(specFor(url, "t"))
	p.await(connectors.Streaming)
	p.deliver(1)
	proxy.Stall()
	p.deliver(2)
	requireStory(t, p.records("t"), "c1 c2")

	// In steps, since it may be longer than our patience.
	for waited := time.Duration(0); waited < *idleFor; {
		waited = min(waited+time.Minute, *idleFor)
		idle.source.admin.await(`SELECT reply_time > $1::text::timestamptz + $2 FROM pg_stat_replication`, since, waited)
	}
	if idle.worker.requireUninterrupted(t); query[int](idle.source.admin, walsender) != before {
		t.Error("the idle stream has connected again")
	}
}

// Only a copy's own connection stalls, so that no other check can notice.
func TestStalledQueryIsGivenUpAndASlowOneIsNot(t *testing.T) {
	t.Parallel()
	proxy, url := newSource(t, simpleTable).behindLink()
	db := must(pgdb.Open(connectors.Source{URL: url}, new(net.Dialer).DialContext))(t)
	defer db.Close()
	stalled := must(db.Connect(t.Context()))(t)
	proxy.Stall()
	failure := make(chan error, 1)
	go func() { failure <- stalled.Ping(t.Context()) }()
	slow := must(db.Connect(t.Context()))(t)
	must(slow.Exec(t.Context(), `SELECT pg_sleep(15)`))(t)
	eventually(t, func() error { return unless(len(failure) > 0, "the stalled query still waits") })
	if <-failure == nil {
		t.Error("the stalled query has been answered")
	}
}
