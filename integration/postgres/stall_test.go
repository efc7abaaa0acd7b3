package postgres

import (
	"flag"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/integration/link"
)

var idleFor = flag.Duration("idle", pgdb.SenderTimeout+15*time.Second, "how long a source is left idle")

func behindLink(s *harness.Source) (*link.Link, string) {
	address := fmt.Sprint("127.0.0.1:", s.Server.Port)
	l := harness.Must(link.Open("127.0.0.1:0", address, link.Postgres()))(s.TB)
	s.TB.Cleanup(l.Close)
	return l, strings.Replace(s.URL, address, l.Address(), 1) + "?sslmode=disable"
}

// One pipeline is left idle for longer than any timeout, while the other's proxy stops forwarding.
func TestStalledConnectionIsReplacedAndAnIdleOneIsKept(t *testing.T) {
	t.Parallel()
	idle := harness.NewPipeline(t, harness.SimpleTable)
	const walsender = `SELECT active_pid FROM pg_replication_slots`
	before := harness.Query[int](idle.Source.Admin, walsender)
	since := harness.Query[string](idle.Source.Admin, `SELECT now()::text`)

	p := &harness.Pipeline{Site: harness.NewSite(t), Source: harness.NewSource(t, harness.SimpleTable)}
	proxy, url := behindLink(p.Source)
	p.Worker = p.Site.StartWorker()
	p.Connector = p.Site.NewTenant().CreateConnector(harness.SpecFor(url, "t"))
	p.Await(connectors.Streaming)
	p.Deliver(1)
	proxy.Stall()
	p.Deliver(2)
	harness.RequireChanges(t, p.Records("t"), "c1 c2")

	// In steps, since it may be longer than our patience.
	for waited := time.Duration(0); waited < *idleFor; {
		waited = min(waited+time.Minute, *idleFor)
		idle.Source.Admin.Await(`SELECT reply_time > $1::text::timestamptz + $2 FROM pg_stat_replication`, since, waited)
	}
	idle.Worker.RequireUninterrupted(t)
	if harness.Query[int](idle.Source.Admin, walsender) != before {
		t.Error("the idle stream has connected again")
	}
}

// Only a copy's own connection stalls, so that no other check can notice.
func TestStalledQueryIsGivenUpAndASlowOneIsNot(t *testing.T) {
	t.Parallel()
	proxy, url := behindLink(harness.NewSource(t, harness.SimpleTable))
	db := harness.Must(pgdb.Open(connectors.Source{URL: url}, new(net.Dialer).DialContext))(t)
	defer db.Close()
	stalled := harness.Must(db.Connect(t.Context()))(t)
	proxy.Stall()
	failure := make(chan error, 1)
	go func() { failure <- stalled.Ping(t.Context()) }()
	slow := harness.Must(db.Connect(t.Context()))(t)
	harness.Must(slow.Exec(t.Context(), `SELECT pg_sleep(15)`))(t)
	harness.Eventually(t, func() error { return harness.Unless(len(failure) > 0, "the stalled query still waits") })
	if <-failure == nil {
		t.Error("the stalled query has been answered")
	}
}
