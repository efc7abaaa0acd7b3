package quota

import (
	"math"
	"sync"

	"github.com/headgate-cdc/headgate/tenants"
)

// Memory is a budget that the tenants of a worker share. It is safe for concurrent use.
//
// A holder may take more only while what it holds, added to what its tenant holds, is less than what is free.
// As holders give back and take again, busy tenants converge on similar parts: one with many holders gets at most
// twice as much as one with a single holder. Some is always left for a newcomer, and nobody waits for memory.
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

// Hold returns an empty holding. Its owner must Release it.
func (a *Account) Hold() *Holding {
	if a == nil {
		a = NewMemory(math.MaxInt).Open()
	}
	return &Holding{account: a}
}

// Add counts bytes as held, even if there is no room for them, or as given back if they are negative.
// It returns how many more the holder may take, which is negative if it holds too much.
func (h *Holding) Add(bytes int) (room int) {
	account := h.account
	memory := account.memory
	memory.mu.Lock()
	defer memory.mu.Unlock()
	h.held += bytes
	account.held += bytes
	memory.free -= bytes
	// Each byte taken narrows this difference by three: it leaves free, and enters both of the held amounts.
	return (memory.free - account.held - h.held) / 3
}

// Release gives everything back. It must not run at the same time as Add.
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
