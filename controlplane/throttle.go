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
	// burstSeconds is how many seconds of its rate a quiet caller can save up.
	burstSeconds = 4
	// wrongKeyRate is how many requests with wrong keys one address may make in a second.
	wrongKeyRate = 20

	// Requests that make Headgate connect to a tenant's address have tighter limits.
	dialRate           = 1
	dialBurst          = 30
	maxConcurrentDials = 4

	maxConcurrentTails = 8

	// maxRememberedKeys bounds the throttle's memory. When it is reached, all keys and budgets are forgotten.
	maxRememberedKeys = 100_000
)

// throttle limits the requests to one server, before they cost a query. The operator's requests have no rate limit.
type throttle struct {
	requestsPerSecond int

	// wrongKeys has a limiter for each hash of a client's address. Addresses share them, which bounds their memory.
	wrongKeys [1024]*rate.Limiter
	seed      maphash.Seed
	// unknownKeyLookup is a semaphore. Keys that are not known to be valid are looked up one at a time.
	unknownKeyLookup chan struct{}

	mu sync.Mutex
	// owners has the tenant of each key that was found valid, by the key's hash. An operator's key has the empty id.
	owners  map[string]tenants.ID
	budgets map[tenants.ID]*budget
}

// budget is one tenant's limits, for all its keys together.
type budget struct {
	requests *rate.Limiter
	dials    *rate.Limiter
	// openDials and openTails are semaphores.
	openDials chan struct{}
	openTails chan struct{}
}

func newThrottle(requestsPerSecond int) *throttle {
	t := &throttle{
		requestsPerSecond: requestsPerSecond,
		seed:              maphash.MakeSeed(),
		unknownKeyLookup:  make(chan struct{}, 1),
		owners:            map[string]tenants.ID{},
		budgets:           map[tenants.ID]*budget{},
	}
	for i := range t.wrongKeys {
		t.wrongKeys[i] = rate.NewLimiter(wrongKeyRate, wrongKeyRate*burstSeconds)
	}
	return t
}

// admit calls lookUp within the limits. lookUp returns a key's owner, or store.ErrNotFound for a wrong key.
// Only wrong keys count against the client's address, because all clients may share the address of a proxy.
func (t *throttle) admit(ctx context.Context, keyHash, clientAddress string, lookUp func() (tenants.ID, error)) error {
	owner, known := t.ownerOf(keyHash)
	if owner != "" && !t.budgetOf(owner).requests.Allow() {
		return refuse(TooMany, "The tenant may make %d requests a second. Try again in a second.", t.requestsPerSecond)
	}
	if !known {
		select {
		case t.unknownKeyLookup <- struct{}{}:
			defer func() { <-t.unknownKeyLookup }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	owner, err := lookUp()
	if errors.Is(err, store.ErrNotFound) {
		t.forget(keyHash)
		return t.refuseWrongKey(clientAddress)
	}
	if err != nil {
		return err
	}
	t.remember(keyHash, owner)
	return nil
}

func (t *throttle) refuseWrongKey(clientAddress string) error {
	limiter := t.wrongKeys[maphash.String(t.seed, clientAddress)%uint64(len(t.wrongKeys))]
	if !limiter.Allow() {
		return refuse(TooMany, "Too many requests with unknown keys have come from this address. "+
			"Check the key, and try again in a second.")
	}
	return refuse(Unauthenticated, `Send a valid API key, as "Authorization: Bearer <key>".`)
}

func (t *throttle) ownerOf(keyHash string) (owner tenants.ID, known bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	owner, known = t.owners[keyHash]
	return owner, known
}

func (t *throttle) remember(keyHash string, owner tenants.ID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.owners) >= maxRememberedKeys {
		clear(t.owners)
		clear(t.budgets)
	}
	t.owners[keyHash] = owner
}

func (t *throttle) forget(keyHash string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.owners, keyHash)
}

func (t *throttle) budgetOf(tenant tenants.ID) *budget {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.budgets[tenant] == nil {
		t.budgets[tenant] = &budget{
			requests:  rate.NewLimiter(rate.Limit(t.requestsPerSecond), t.requestsPerSecond*burstSeconds),
			dials:     rate.NewLimiter(dialRate, dialBurst),
			openDials: make(chan struct{}, maxConcurrentDials),
			openTails: make(chan struct{}, maxConcurrentTails),
		}
	}
	return t.budgets[tenant]
}

// dial runs work that connects to one of a tenant's addresses, or that costs as much. It refuses work beyond the
// tenant's rate, and waits while too much of it is under way.
func (t *throttle) dial(ctx context.Context, caller Caller, tenant tenants.ID, work func() error) error {
	b := t.budgetOf(tenant)
	if !caller.operator && !b.dials.Allow() {
		return refuse(TooMany, "The tenant may check a source, test a webhook or list its groups once a second. "+
			"Try again in a second.")
	}
	select {
	case b.openDials <- struct{}{}:
		defer func() { <-b.openDials }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// beginTail counts a live tail against its tenant until end is called.
func (t *throttle) beginTail(tenant tenants.ID) (end func(), err error) {
	b := t.budgetOf(tenant)
	select {
	case b.openTails <- struct{}{}:
		return func() { <-b.openTails }, nil
	default:
		return nil, refuse(TooMany, "The tenant has %d live tails open already. "+
			"Close one, or read the topics with a Kafka client.", maxConcurrentTails)
	}
}
