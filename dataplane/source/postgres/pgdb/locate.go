package pgdb

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

const (
	// locationLife is how long a server is taken for the primary before all are asked again.
	locationLife = 10 * time.Second
	// rivalGrace is how long the others have to claim a later timeline, once one has answered as primary.
	rivalGrace = time.Second
)

// locator finds the primary among a connection string's servers. It asks all at once, so a silent one
// costs little, and takes the latest timeline, so a former primary that has come back misleads nobody.
type locator struct {
	servers []*pgx.ConnConfig

	mu            sync.Mutex
	chosen        int
	timeline      int64 // 0 until a primary has been found
	foundAt       time.Time
	polled, moved bool
}

// locate returns a copy of the primary's config. If none is found, connecting by what it returns tells why.
func (l *locator) locate(ctx context.Context) *pgx.ConnConfig {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.servers) > 1 && time.Since(l.foundAt) > locationLife {
		best := l.poll(ctx)
		if best.timeline >= l.timeline || l.timeline == 0 {
			l.moved, l.chosen = l.moved || l.polled && best.server != l.chosen, best.server
		}
		if l.polled = true; best.timeline >= max(l.timeline, 1) {
			l.timeline, l.foundAt = best.timeline, time.Now()
		}
	}
	return l.servers[l.chosen].Copy()
}

// Claims below a timeline, from the least telling.
const (
	unreached = iota - 2
	refusing
	inRecovery
)

type claim struct {
	server   int
	timeline int64
}

func (l *locator) poll(ctx context.Context) claim {
	ctx, cancel := context.WithTimeout(ctx, l.servers[0].ConnectTimeout)
	defer cancel()
	claims := make([]claim, len(l.servers))
	var wg sync.WaitGroup
	for i, server := range l.servers {
		wg.Go(func() {
			if claims[i] = (claim{i, askTimeline(ctx, server)}); claims[i].timeline > 0 {
				time.AfterFunc(rivalGrace, cancel)
			}
		})
	}
	wg.Wait()
	return slices.MaxFunc(claims, func(a, b claim) int { return int(a.timeline - b.timeline) })
}

func askTimeline(ctx context.Context, server *pgx.ConnConfig) int64 {
	conn, err := connectAside(ctx, server)
	if err != nil && Diagnose(err).State == connectors.Blocked {
		return refusing
	} else if err != nil {
		return unreached
	}
	defer Hangup(conn.PgConn())
	var hex string
	if conn.QueryRow(ctx, `SELECT CASE WHEN pg_is_in_recovery() THEN '0' ELSE left(pg_walfile_name(pg_current_wal_lsn()), 8) END`, pgx.QueryExecModeExec).Scan(&hex) != nil {
		return refusing
	}
	timeline, _ := strconv.ParseUint(hex, 16, 32)
	return max(int64(timeline), inRecovery)
}

func (l *locator) current() connectors.Endpoint {
	l.mu.Lock()
	defer l.mu.Unlock()
	return connectors.Endpoint{Host: l.servers[l.chosen].Host, Port: l.servers[l.chosen].Port}
}

// ErrFailedOver says that what was begun on one server must begin again on another.
var ErrFailedOver = connectors.Retry("The source has failed over. Headgate goes on with its new primary.")

// RequireUnmoved returns ErrFailedOver if another server has become the primary since the last call.
func (d *DB) RequireUnmoved(ctx context.Context) error {
	d.locator.locate(ctx)
	d.locator.mu.Lock()
	defer d.locator.mu.Unlock()
	if !d.locator.moved {
		return nil
	}
	d.locator.moved = false
	d.pool.Reset()
	return ErrFailedOver
}
