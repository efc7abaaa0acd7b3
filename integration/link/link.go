// Package link is a network path on loopback that tests can cut, slow, stall or corrupt.
package link

import (
	"bufio"
	"context"
	"net"
	"sync"
	"time"
)

// Condition is what a link does to traffic. The zero value passes it on.
type Condition struct {
	// Refuse closes every new connection.
	Refuse bool
	// Delay holds up each of the server's answers.
	Delay time.Duration
	// Hang has every connection stall as soon as it is used.
	Hang bool
	// Forge, unless it is nil, gives what the client gets in place of the server's next message. Nothing follows it.
	Forge func() []byte
	// LoseAnswer, unless it is nil, chooses requests that are passed on, and whose connection is closed in place of their
	// answer.
	LoseAnswer func(request []byte) bool
}

// Link forwards connections to a server.
type Link struct {
	listener net.Listener
	server   string
	protocol Protocol
	serving  sync.WaitGroup

	mu        sync.Mutex
	condition Condition
	pairs     map[*pair]struct{}
}

// pair is a client's connection and the one to the server that it is forwarded to.
type pair struct {
	client, server        net.Conn
	closed                chan struct{}
	close                 func()
	stalled, losesAnswers bool // under Link.mu
}

// Open listens at an address, until Close.
func Open(address, server string, protocol Protocol) (*Link, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	l := &Link{listener: listener, server: server, protocol: protocol, pairs: map[*pair]struct{}{}}
	l.serving.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			l.serving.Go(func() { l.serve(client) })
		}
	})
	return l, nil
}

// Address returns where the link listens.
func (l *Link) Address() string { return l.listener.Addr().String() }

// Close returns once every connection has ended.
func (l *Link) Close() {
	_ = l.listener.Close()
	l.Set(Condition{Refuse: true})
	l.Cut()
	l.serving.Wait()
}

// Set applies a condition to all traffic from now on.
func (l *Link) Set(c Condition) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.condition = c
}

// Cut closes the connections that are open.
func (l *Link) Cut() { l.each(func(p *pair) { p.close() }) }

// Stall has the connections that are open forward nothing more, not even their closing. New ones work.
func (l *Link) Stall() { l.each(func(p *pair) { p.stalled = true }) }

// Heal passes traffic on again, and closes the connections that have stalled.
func (l *Link) Heal() {
	l.Set(Condition{})
	l.each(func(p *pair) {
		if p.stalled {
			p.close()
		}
	})
}

func (l *Link) each(f func(*pair)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for p := range l.pairs {
		f(p)
	}
}

func (l *Link) serve(client net.Conn) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", l.server)
	if err != nil {
		return
	}
	p := &pair{client: client, server: server, closed: make(chan struct{})}
	p.close = sync.OnceFunc(func() {
		close(p.closed)
		_ = client.Close()
		_ = server.Close()
	})
	l.mu.Lock()
	l.pairs[p] = struct{}{}
	if l.condition.Refuse {
		p.close()
	}
	l.mu.Unlock()

	var both sync.WaitGroup
	both.Go(func() { l.forwardRequests(p) })
	l.forwardAnswers(p)
	both.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.pairs, p)
}

// await passes the link's condition to note, under the lock. For a stalled pair it waits until that is closed instead.
func (l *Link) await(p *pair, note func(Condition)) {
	l.mu.Lock()
	p.stalled = p.stalled || l.condition.Hang
	stalled := p.stalled
	if !stalled {
		note(l.condition)
	}
	l.mu.Unlock()
	if stalled {
		<-p.closed
	}
}

func (l *Link) forwardRequests(p *pair) {
	defer p.close()
	for from := bufio.NewReader(p.client); ; {
		request, err := l.protocol.readRequest(from)
		l.await(p, func(c Condition) {
			if !p.losesAnswers && err == nil && c.LoseAnswer != nil {
				p.losesAnswers = c.LoseAnswer(request)
			}
		})
		if err != nil {
			return
		}
		if _, err := p.server.Write(request); err != nil {
			return
		}
	}
}

func (l *Link) forwardAnswers(p *pair) {
	defer p.close()
	const bufferSize = 64 << 10
	from := bufio.NewReaderSize(p.server, bufferSize)
	to := bufio.NewWriterSize(p.client, bufferSize)
	for {
		answer, err := l.protocol.readAnswer(from)
		var condition Condition
		var losesAnswers bool
		l.await(p, func(c Condition) { condition, losesAnswers = c, p.losesAnswers })
		if err != nil || losesAnswers {
			_ = to.Flush()
			return
		}
		if condition.Forge != nil {
			_, _ = to.Write(condition.Forge())
			_ = to.Flush()
			return
		}
		_, err = to.Write(answer)
		if err == nil && from.Buffered() == 0 {
			time.Sleep(condition.Delay)
			err = to.Flush()
		}
		if err != nil {
			return
		}
	}
}
