package localstack

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
)

// Ports come from below the kernel's ephemeral range, so that no outgoing connection takes one
// between two starts.
const firstPort, portCount = 15000, 17000

var (
	portOrigin = rand.IntN(portCount) //nolint:gosec // Spreads processes apart; no secret.
	portsTried atomic.Int32
)

// FreePort returns a free loopback port that this process has not been given before.
func FreePort() int {
	var port int
	for range portCount {
		port = firstPort + (portOrigin+int(portsTried.Add(1)))%portCount
		if requireFree(context.Background(), "", port) == nil {
			break
		}
	}
	return port
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

func requireFree(ctx context.Context, service string, port int) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", loopback(port))
	if err != nil {
		return fmt.Errorf("port %d, which this folder's %s uses, is taken: stop what listens there, or use another folder",
			port, service)
	}
	return listener.Close()
}
