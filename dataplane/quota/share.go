// Package quota holds a tenant to its storage limit, its write rate and its part of a worker's memory.
// It needs only Kafka, so all hold while the control plane is down.
package quota

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// Limits is what one worker may write for a tenant. A zero limit is none.
type Limits struct {
	// Storage and Credit are as in tenants.Storage.
	Storage, Credit tenants.Size
	// Rate is in bytes a second, as stored.
	Rate tenants.Size
	// ReadRate holds a verification's reading, and WAL is the tenant's maxWalBytes.
	ReadRate, WAL tenants.Size
}

// Share is common to a tenant's engines on one worker. It is safe for concurrent use.
type Share struct {
	namespace tenants.Namespace
	ledger    Ledger
	// comparing is full while one of the tenant's tables is being compared with its topic.
	comparing chan struct{}

	mu     sync.Mutex
	limits Limits
	// Writes are paid for afterwards, since their compressed size is not known before.
	written, paid float64
	paidAt        time.Time
}

// Ledger returns every topic that a tenant may have now, those of its checkpoints too, or none if it cannot tell at once.
type Ledger func(ctx context.Context) []string

// NewShare returns a share without limits. ledger may be nil: it only spares the broker work.
func NewShare(namespace tenants.Namespace, ledger Ledger) *Share {
	return &Share{namespace: namespace, ledger: ledger, comparing: make(chan struct{}, 1)}
}

// SetLimits takes effect at once, also on writes that are waiting.
func (s *Share) SetLimits(limits Limits) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pay()
	s.limits = limits
}

func (s *Share) current() Limits {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limits
}

// ReadRate returns the limit of that name.
func (s *Share) ReadRate() tenants.Size { return s.current().ReadRate }

// WALBudget returns the WAL that a connector's slot may keep, or 0.
func (s *Share) WALBudget(spec connectors.Spec) tenants.Size {
	return *cmp.Or(spec.MaxWALBytes, new(s.current().WAL))
}

// pay lets a quiet tenant save up one second's worth.
func (s *Share) pay() {
	now, rate := time.Now(), float64(s.limits.Rate)
	s.paid, s.paidAt = min(s.paid+rate*now.Sub(s.paidAt).Seconds(), s.written+rate), now
	if rate == 0 {
		s.paid = s.written
	}
}

func (s *Share) charge(bytes tenants.Size) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pay()
	s.written += float64(bytes)
}

func (s *Share) owed() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written
}

// awaitTurn waits until what had been written when it was called is paid for, so that a busy
// connector cannot starve a quiet one. It reports whether it had to wait.
func (s *Share) awaitTurn(ctx context.Context) (waited bool, err error) {
	owed := s.owed()
	for wait := s.untilPaid(owed); wait > 0; wait = s.untilPaid(owed) {
		select {
		case <-ctx.Done():
			return true, ctx.Err()
		case <-time.After(min(wait, time.Second)):
			waited = true
		}
	}
	return waited, nil
}

func (s *Share) untilPaid(owed float64) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pay(); s.paid >= owed {
		return 0
	}
	return time.Duration((owed - s.paid) / float64(s.limits.Rate) * float64(time.Second))
}
