package localstack

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"syscall"
)

// Ports come from below the kernel's ephemeral range, so that no outgoing connection takes one between two starts of
// its server. For the same reason, a process takes its ports from blocks that it has reserved against other processes
// which use this package.
const (
	firstPort  = 15000
	blockSize  = 100
	blockCount = 170
)

// portPool hands out the ports of one block after another.
type portPool struct {
	mu sync.Mutex
	// next is the next port of the present block, and left the number that the block still has.
	next, left int
	// reservations holds a UDP socket on the first port of each block, until the process ends.
	reservations []net.PacketConn
}

var ports portPool

// FreePort returns a free loopback port that this process has not been given before.
func FreePort() int { return ports.take() }

func (p *portPool) take() (port int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for range blockCount * blockSize {
		if p.left == 0 {
			p.reserveBlock()
		}
		port = p.next
		p.next++
		p.left--
		if requireFree(context.Background(), "", port) == nil {
			break
		}
	}
	return port
}

// reserveBlock moves to another block. If none can be reserved, it shares the last one that it tried.
func (p *portPool) reserveBlock() {
	p.left = blockSize
	for _, block := range rand.Perm(blockCount) { //nolint:gosec // Spreads processes apart; no secret.
		p.next = firstPort + block*blockSize
		reservation, err := new(net.ListenConfig).ListenPacket(context.Background(), "udp", loopback(p.next))
		if err == nil {
			p.reservations = append(p.reservations, reservation)
			return
		}
	}
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

func requireFree(ctx context.Context, service string, port int) error {
	// A process that is forked meanwhile would share the listener until it runs its program, and so keep the port.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", loopback(port))
	if err != nil {
		return fmt.Errorf("port %d, which this folder's %s uses, is taken: stop what listens there, or use another folder",
			port, service)
	}
	return listener.Close()
}
