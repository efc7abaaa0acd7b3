package controlplane

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const clientAddress = "192.0.2.1"

func ownedBy(tenant tenants.ID) func() (tenants.ID, error) {
	return func() (tenants.ID, error) { return tenant, nil }
}

func wrongKey() (tenants.ID, error) { return "", fmt.Errorf("look up key: %w", store.ErrNotFound) }

// countUntilLimited returns how many calls pass before one is refused for its rate. It gives up at 1000.
func countUntilLimited(call func() error) int {
	for n := range 1000 {
		if TooMany.Is(call()) {
			return n
		}
	}
	return 1000
}

func TestTenantsKeysShareOneRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newThrottle(5)
		admit := func(key string, owner tenants.ID) func() error {
			return func() error { return limiter.admit(t.Context(), key, clientAddress, ownedBy(owner)) }
		}
		// A key's first request is free, since its owner is not yet known.
		if got := countUntilLimited(admit("first", "acme")); got != 1+5*burstSeconds {
			t.Errorf("the first key got %d requests", got)
		}
		if got := countUntilLimited(admit("second", "acme")); got != 1 {
			t.Errorf("the second key got %d requests", got)
		}
		if got := countUntilLimited(admit("other", "globex")); got != 1+5*burstSeconds {
			t.Errorf("another tenant got %d requests", got)
		}
		if got := countUntilLimited(admit("operator", "")); got != 1000 {
			t.Errorf("the operator got %d requests", got)
		}
		time.Sleep(time.Second) // on synctest's clock
		if got := countUntilLimited(admit("first", "acme")); got != 5 {
			t.Errorf("a second later, the tenant got %d requests", got)
		}
	})
}

func TestWrongKeysDoNotLockOutTheirAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newThrottle(5)
		mistyped := func() error { return limiter.admit(t.Context(), "wrong", clientAddress, wrongKey) }
		if err := mistyped(); !Unauthenticated.Is(err) {
			t.Errorf("a wrong key gives %v", err)
		}
		if got := 1 + countUntilLimited(mistyped); got != wrongKeyRate*burstSeconds {
			t.Errorf("%d wrong keys were answered", got)
		}
		if err := limiter.admit(t.Context(), "right", clientAddress, ownedBy("acme")); err != nil {
			t.Errorf("a valid key from the same address gives %v", err)
		}
	})
}

func TestDialsWaitForOneAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := newThrottle(5)
		started := make(chan struct{}, maxConcurrentDials+1)
		finish := make(chan struct{})
		for range maxConcurrentDials + 1 {
			go func() {
				_ = limiter.dial(t.Context(), acme, acme.tenant, func() error {
					started <- struct{}{}
					<-finish
					return nil
				})
			}()
		}
		synctest.Wait()
		if len(started) != maxConcurrentDials {
			t.Errorf("%d dials run at once", len(started))
		}
		close(finish)
		synctest.Wait()
		if len(started) != maxConcurrentDials+1 {
			t.Error("the waiting dial never ran")
		}
	})
}

func TestEndedTailMakesRoomForAnother(t *testing.T) {
	limiter := newThrottle(5)
	var endOne func()
	open := func() error {
		end, err := limiter.beginTail("acme")
		if err == nil {
			endOne = end
		}
		return err
	}
	if got := countUntilLimited(open); got != maxConcurrentTails {
		t.Fatalf("%d tails opened", got)
	}
	endOne()
	if got := countUntilLimited(open); got != 1 {
		t.Errorf("%d more tails opened", got)
	}
}
