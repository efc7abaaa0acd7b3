package controlplane

import (
	"context"
	"errors"
	"hash/maphash"
	"sync"

	"golang.org/x/time/rate"

	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	// burstSeconds is how much of its rate a quiet caller can save up.
	burstSeconds = 4
	// strangerRate is for the requests from one address whose keys are wrong.
	strangerRate = 20

	// Requests that make Headgate connect to a tenant's address have tighter limits.
	dialRate    = 1
	dialBurst   = 30
	dialsAtOnce = 4

	tailsAtOnce = 8

	mostRemembered = 100_000
)

// Throttle limits one server's requests, before they cost a query. The operator has no limit.
type Throttle struct {
	perTenant int
	seed      maphash.Seed
	// strangers are shared by the addresses that hash alike, which bounds their memory.
	strangers     [1024]*rate.Limiter
	strangersTurn chan struct{}

	mu      sync.Mutex
	owners  map[string]tenants.ID // of valid keys, by hash
	budgets map[tenants.ID]*budget
}

type budget struct {
	requests, dials   *rate.Limiter
	dialling, tailing chan struct{}
}

// NewThrottle takes how many requests a second a tenant may make, with all its keys together.
func NewThrottle(perTenant int) *Throttle {
	t := &Throttle{perTenant: perTenant, seed: maphash.MakeSeed(), strangersTurn: make(chan struct{}, 1), owners: map[string]tenants.ID{}, budgets: map[tenants.ID]*budget{}}
	for i := range t.strangers {
		t.strangers[i] = rate.NewLimiter(strangerRate, strangerRate*burstSeconds)
	}
	return t
}

// admit runs lookUp, which returns a key's owner or store.ErrNotFound, within the limits. Keys that
// have not been seen to be valid take turns, and only wrong ones count against their address: all
// callers may share a proxy's.
func (t *Throttle) admit(ctx context.Context, keyHash, from string, lookUp func() (tenants.ID, error)) error {
	t.mu.Lock()
	owner, known := t.owners[keyHash]
	t.mu.Unlock()
	if owner != "" && !t.budget(owner).requests.Allow() {
		return refuse(TooMany, "The tenant may make %d requests a second. Try again in a second.", t.perTenant)
	}
	if !known {
		select {
		case t.strangersTurn <- struct{}{}:
			defer func() { <-t.strangersTurn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	owner, err := lookUp()
	if err == nil {
		t.remember(keyHash, owner)
	}
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	t.forget(keyHash)
	if !t.strangers[maphash.String(t.seed, from)%uint64(len(t.strangers))].Allow() {
		return refuse(TooMany, "Too many requests with unknown keys have come from this address. Check the key, and try again in a second.")
	}
	return refuse(Unauthenticated, `Send a valid API key, as "Authorization: Bearer <key>".`)
}

func (t *Throttle) remember(keyHash string, owner tenants.ID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.owners) >= mostRemembered {
		clear(t.owners)
		clear(t.budgets)
	}
	t.owners[keyHash] = owner
}

func (t *Throttle) forget(keyHash string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.owners, keyHash)
}

func (t *Throttle) budget(tenant tenants.ID) *budget {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.budgets[tenant] == nil {
		t.budgets[tenant] = &budget{
			rate.NewLimiter(rate.Limit(t.perTenant), t.perTenant*burstSeconds), rate.NewLimiter(dialRate, dialBurst), make(chan struct{}, dialsAtOnce), make(chan struct{}, tailsAtOnce),
		}
	}
	return t.budgets[tenant]
}

// dial runs work that connects to an address of the tenant's, or that costs as much, in its turn.
func (t *Throttle) dial(ctx context.Context, caller Caller, tenant tenants.ID, work func() error) error {
	b := t.budget(tenant)
	if !caller.operator && !b.dials.Allow() {
		return refuse(TooMany, "The tenant may have a source looked at, a webhook tested or its groups listed once a second. Try again in a second.")
	}
	select {
	case b.dialling <- struct{}{}:
		defer func() { <-b.dialling }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// beginTail counts a live tail against its tenant until end is called.
func (t *Throttle) beginTail(tenant tenants.ID) (end func(), err error) {
	b := t.budget(tenant)
	select {
	case b.tailing <- struct{}{}:
		return func() { <-b.tailing }, nil
	default:
		return nil, refuse(TooMany, "The tenant has %d live tails open already. Close one, or read the topics with a Kafka client.", tailsAtOnce)
	}
}
