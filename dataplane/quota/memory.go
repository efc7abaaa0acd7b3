package quota

import (
	"math"
	"sync"

	"github.com/headgate-cdc/headgate/tenants"
)

// Memory is a budget that the tenants of a worker share. It is safe for concurrent use.
//
// A holder may take more only while what it holds, added to what its tenant holds, is less than what is free.
// As holders give back and take again, busy tenants come to have like parts, one with many holders at most twice
// another's, and some is left for a newcomer. Nobody ever waits for another's memory.
type Memory struct {
	mu   sync.Mutex
	free int
	size tenants.Size
}

// NewMemory returns a budget of which nothing is taken.
func NewMemory(size tenants.Size) *Memory { return &Memory{free: int(size), size: size} }

// Use returns how much of the budget is taken, and its size.
func (m *Memory) Use() (taken, size tenants.Size) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.size - tenants.Size(m.free), m.size
}

// Account is a tenant's part of a Memory. The nil Account has no limit.
type Account struct {
	memory *Memory
	held   int
}

// Open returns an account for one tenant.
func (m *Memory) Open() *Account { return &Account{memory: m} }

// Holding is what one holder has of an account.
type Holding struct {
	account *Account
	held    int
}

// Hold returns a holding of nothing yet. Its owner must Release it.
func (a *Account) Hold() *Holding {
	if a == nil {
		a = NewMemory(math.MaxInt).Open()
	}
	return &Holding{account: a}
}

// Add counts bytes as held, even beyond the room, or if they are negative as given back. It returns the room that is left,
// which is negative if too much is held.
func (h *Holding) Add(bytes int) (room int) {
	a := h.account
	a.memory.mu.Lock()
	defer a.memory.mu.Unlock()
	h.held, a.held, a.memory.free = h.held+bytes, a.held+bytes, a.memory.free-bytes
	return (a.memory.free - a.held - h.held) / 3 // a byte taken counts on both sides
}

// Release gives everything back. Nothing may Add meanwhile.
func (h *Holding) Release() { h.Add(-h.held) }

// Take holds bytes until release is called, or returns nil if there is no room for them.
func (a *Account) Take(bytes int) (release func()) {
	h := a.Hold()
	if h.Add(bytes) < 0 {
		h.Release()
		return nil
	}
	return h.Release
}
