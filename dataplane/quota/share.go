// Package quota holds a tenant to its storage limit, its write rate and its part of a worker's memory.
// It needs only Kafka, so the limits hold while the control plane is down.
package quota

import (
	"context"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
	"github.com/headgate-cdc/headgate/tenants"
)

// Limits is what one worker may write for a tenant. Zero means no limit.
type Limits struct {
	// Storage and Credit are as in tenants.Storage.
	Storage, Credit tenants.Size
	// Rate is in bytes a second, after compression.
	Rate tenants.Size
	// ReadRate is the bytes a second at which a verification may read a topic.
	ReadRate tenants.Size
	// WAL is the tenant's maxWalBytes.
	WAL tenants.Size
}

// Share holds the limits that a tenant's pipelines on one worker have in common. It is safe for concurrent use.
//
// The write rate is a token bucket that may go into debt, because a write's compressed size is known only
// afterwards. Two running totals describe it: the bytes written, and the bytes that the rate has allowed. A pipeline
// may write once the second has caught up with what the first was when the pipeline began to wait.
type Share struct {
	namespace  tenants.Namespace
	listTopics TopicLister
	// comparing is full while one of the tenant's tables is being compared with its topic.
	comparing chan struct{}

	mu               sync.Mutex
	limits           Limits
	written, allowed float64
	refilledAt       time.Time
}

// TopicLister returns every topic that a tenant may have, including its checkpoint topics.
// It returns none if it cannot tell without waiting.
type TopicLister func(ctx context.Context) []string

// NewShare returns a share without limits. listTopics may be nil, since it only saves the broker work.
func NewShare(namespace tenants.Namespace, listTopics TopicLister) *Share {
	return &Share{namespace: namespace, listTopics: listTopics, comparing: make(chan struct{}, 1)}
}

// SetLimits takes effect at once, also on writes that are waiting.
func (s *Share) SetLimits(limits Limits) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refill()
	s.limits = limits
}

func (s *Share) currentLimits() Limits {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limits
}

// ReadRate returns the present Limits.ReadRate.
func (s *Share) ReadRate() tenants.Size { return s.currentLimits().ReadRate }

// WALBudget returns how much WAL a connector's slot may retain, or 0 for no limit.
func (s *Share) WALBudget(spec connectors.Spec) tenants.Size {
	if !spec.Source.Kind().HasSlots() {
		return 0
	}
	if spec.MaxWALBytes != nil {
		return *spec.MaxWALBytes
	}
	return s.currentLimits().WAL
}

// refill adds what the rate has allowed since the last call. A quiet tenant saves up at most one second's worth.
// The caller holds mu.
func (s *Share) refill() {
	now := time.Now()
	rate := float64(s.limits.Rate)
	if rate == 0 {
		s.allowed = s.written
	} else {
		earned := rate * now.Sub(s.refilledAt).Seconds()
		s.allowed = min(s.allowed+earned, s.written+rate)
	}
	s.refilledAt = now
}

func (s *Share) addWritten(bytes tenants.Size) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refill()
	s.written += float64(bytes)
}

func (s *Share) totalWritten() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written
}

// awaitTurn waits until the rate allows all that was written before the call. Later writes do not prolong the wait,
// so a busy connector cannot starve a quiet one. It reports whether it had to wait.
func (s *Share) awaitTurn(ctx context.Context) (waited bool, err error) {
	written := s.totalWritten()
	for {
		wait := s.timeUntilAllowed(written)
		if wait <= 0 {
			return waited, nil
		}
		waited = true
		// The wait is worked out again every second, because the limit may change.
		if !retry.Sleep(ctx, min(wait, time.Second)) {
			return true, ctx.Err()
		}
	}
}

// timeUntilAllowed returns how long it takes until the rate has allowed a total of written bytes.
func (s *Share) timeUntilAllowed(written float64) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refill()
	if s.allowed >= written {
		return 0
	}
	seconds := (written - s.allowed) / float64(s.limits.Rate)
	return time.Duration(seconds * float64(time.Second))
}
