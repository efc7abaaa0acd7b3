package pgdb

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/connection"
)

const (
	// primaryValidFor is how long a server is taken for the primary before all are asked again.
	primaryValidFor = 10 * time.Second
	// otherAnswersWait is how long the other servers have to report a later timeline once one has answered as primary.
	otherAnswersWait = time.Second
)

// locator finds the primary among a connection string's servers.
//
// It asks all of them at once, so that a silent one costs little time. It chooses the one with the latest timeline,
// and never goes back to an earlier timeline, so that it is not misled by a former primary that has come back.
type locator struct {
	servers []*pgx.ConnConfig

	mu sync.Mutex
	// chosen indexes servers.
	chosen int
	// timeline is the latest that a primary has reported, at foundAt. It is 0 until one has.
	timeline int64
	foundAt  time.Time
	polled   bool
	// moved says that the choice has changed since CheckFailover was last called.
	moved bool
}

// locate returns a copy of the primary's config. If there is no primary, it returns the config of the server whose
// error, on connecting, will best explain why.
func (l *locator) locate(ctx context.Context) *pgx.ConnConfig {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.servers) > 1 && time.Since(l.foundAt) > primaryValidFor {
		l.choose(l.poll(ctx))
	}
	return l.servers[l.chosen].Copy()
}

// serverAnswer is a primary's timeline, or one of the values below.
type serverAnswer struct {
	server   int
	timeline int64
}

// These stand in for the timeline of a server that is not a usable primary. The more informative ranks higher.
const (
	unreached  = -2
	refusing   = -1
	inRecovery = 0
)

// choose takes the best answer of a poll. The caller holds mu.
func (l *locator) choose(best serverAnswer) {
	wasPolled := l.polled
	l.polled = true
	if l.timeline > 0 && best.timeline < l.timeline {
		return
	}
	if wasPolled && best.server != l.chosen {
		l.moved = true
	}
	l.chosen = best.server
	if best.timeline > 0 {
		l.timeline = best.timeline
		l.foundAt = time.Now()
	}
}

// poll asks every server, and returns the best answer.
func (l *locator) poll(ctx context.Context) serverAnswer {
	ctx, cancel := context.WithTimeout(ctx, l.servers[0].ConnectTimeout)
	defer cancel()
	answers := make([]serverAnswer, len(l.servers))
	var wg sync.WaitGroup
	for i, server := range l.servers {
		wg.Go(func() {
			answers[i] = serverAnswer{server: i, timeline: readTimeline(ctx, server)}
			if answers[i].timeline > 0 {
				time.AfterFunc(otherAnswersWait, cancel)
			}
		})
	}
	wg.Wait()
	return slices.MaxFunc(answers, func(a, b serverAnswer) int { return cmp.Compare(a.timeline, b.timeline) })
}

func readTimeline(ctx context.Context, server *pgx.ConnConfig) int64 {
	conn, err := connectForProbe(ctx, server)
	if err != nil {
		if Diagnose(err).State == connectors.Blocked {
			return refusing
		}
		return unreached
	}
	defer CloseConn(conn.PgConn())
	// The name of a WAL file begins with its timeline.
	const query = `SELECT CASE WHEN pg_is_in_recovery() THEN '0' ELSE left(pg_walfile_name(pg_current_wal_lsn()), 8) END`
	var hex string
	if err := conn.QueryRow(ctx, query, pgx.QueryExecModeExec).Scan(&hex); err != nil {
		return refusing
	}
	timeline, _ := strconv.ParseUint(hex, 16, 32)
	return max(int64(timeline), inRecovery)
}

func (l *locator) current() connectors.Endpoint {
	l.mu.Lock()
	defer l.mu.Unlock()
	server := l.servers[l.chosen]
	return connectors.Endpoint{Host: server.Host, Port: server.Port}
}

// CheckFailover returns connection.ErrFailedOver if another server has become the primary since the last call.
func (d *DB) CheckFailover(ctx context.Context) error {
	d.locator.locate(ctx)
	// The lock is held over the reset, so that no other caller goes on with a connection to the former primary.
	d.locator.mu.Lock()
	defer d.locator.mu.Unlock()
	if !d.locator.moved {
		return nil
	}
	d.locator.moved = false
	d.pool.Reset()
	return connection.ErrFailedOver
}
