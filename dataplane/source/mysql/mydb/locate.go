package mydb

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/connection"
)

// otherAnswersWait is how long the other servers have to answer once one has been found writable.
const otherAnswersWait = time.Second

// Endpoint returns the server that connections go to. Of several, the first call chooses the primary.
func (d *DB) Endpoint(ctx context.Context) connectors.Endpoint {
	d.choosing.Lock()
	defer d.choosing.Unlock()
	if len(d.address.Endpoints) == 1 {
		return d.address.First()
	}
	if d.endpoint.Host == "" {
		d.endpoint = d.findPrimary(ctx).endpoint
	}
	return d.endpoint
}

// SSLMode returns the mode in which connections are made.
func (d *DB) SSLMode(ctx context.Context) connectors.SSLMode {
	return connection.SSLMode(d.address, d.Endpoint(ctx), d.pem)
}

// CheckFailover returns connection.ErrFailedOver if another of the URL's servers has become the primary: it is
// writable, and ours is not or lacks transactions that the other had a call ago. Two writable servers that replicate
// to each other are not that far apart. It must not be called concurrently.
func (d *DB) CheckFailover(ctx context.Context) error {
	if len(d.address.Endpoints) == 1 {
		return nil
	}
	ours, best := d.ask(ctx, d.Endpoint(ctx)), d.findPrimary(ctx)
	isBehind := ours.transactions < d.mostTransactions
	d.mostTransactions = best.transactions
	if best.role == writable && best.endpoint != ours.endpoint && (ours.role != writable || isBehind) {
		return connection.ErrFailedOver
	}
	return nil
}

// role is how a server answers. The better choice ranks higher, down to the server whose error explains more.
type role int

const (
	unreached role = iota
	refusing
	readOnly
	writable
)

type candidate struct {
	endpoint connectors.Endpoint
	role     role
	// transactions tells the real primary from a former one that has come back writable.
	transactions uint64
}

// findPrimary asks all servers at once, so that a silent one costs little time.
func (d *DB) findPrimary(ctx context.Context) candidate {
	ctx, cancel := context.WithTimeout(ctx, d.address.ConnectTimeout)
	defer cancel()
	candidates := make([]candidate, len(d.address.Endpoints))
	var wg sync.WaitGroup
	for i, endpoint := range d.address.Endpoints {
		wg.Go(func() {
			candidates[i] = d.ask(ctx, endpoint)
			if candidates[i].role == writable {
				time.AfterFunc(otherAnswersWait, cancel)
			}
		})
	}
	wg.Wait()
	return slices.MaxFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.role, b.role), cmp.Compare(a.transactions, b.transactions))
	})
}

func (d *DB) ask(ctx context.Context, endpoint connectors.Endpoint) candidate {
	conn, err := d.connectTo(ctx, endpoint)
	if err != nil {
		if Diagnose(err).State == connectors.Blocked {
			return candidate{endpoint: endpoint, role: refusing}
		}
		return candidate{endpoint: endpoint}
	}
	defer conn.Close()
	executed, _ := ReadExecuted(ctx, conn) // A server that does not tell ranks last among its like.
	found := candidate{endpoint: endpoint, role: writable, transactions: executed.Count()}
	if conn.Server.IsReadOnly {
		found.role = readOnly
	}
	return found
}
