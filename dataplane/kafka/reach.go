package kafka

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Reach returns nil if one of the bootstrap addresses answers as a broker. Unlike a client's ping it needs no login,
// because it sends only the first request of a connection, which a broker answers without one.
func (c Cluster) Reach(ctx context.Context) error {
	var failures []error
	for _, address := range c.Brokers {
		err := c.requestAPIVersions(ctx, address)
		if err == nil {
			return nil
		}
		failures = append(failures, fmt.Errorf(
			"%s does not answer as Kafka (%w): check the address and the --kafka-tls settings", address, err))
	}
	return errors.Join(failures...)
}

func (c Cluster) requestAPIVersions(ctx context.Context, address string) error {
	conn, err := c.dial(ctx, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(dialTimeout))

	const correlationID = 1
	formatter := kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID))
	request := formatter.AppendRequest(nil, &kmsg.ApiVersionsRequest{}, correlationID)
	if _, err := conn.Write(request); err != nil {
		return fmt.Errorf("send request: %w", err)
	}
	var header [8]byte // The response's length, and then its correlation id.
	if _, err := io.ReadFull(conn, header[:]); err != nil {
		return fmt.Errorf("read response: %w", err)
	}
	if binary.BigEndian.Uint32(header[4:]) != correlationID {
		return errors.New("it speaks another protocol")
	}
	return nil
}

func (c Cluster) dial(ctx context.Context, address string) (net.Conn, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(address, "9092") // The client has the same default.
	}
	dialer := &net.Dialer{Timeout: dialTimeout}
	if c.TLS == nil {
		return dialer.DialContext(ctx, "tcp", address)
	}
	tlsDialer := &tls.Dialer{NetDialer: dialer, Config: c.TLS}
	return tlsDialer.DialContext(ctx, "tcp", address)
}
