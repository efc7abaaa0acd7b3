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

// Reach returns nil if one of the bootstrap addresses answers as a broker. It needs no login, which
// a client's own ping would: only the first request of a connection is answered without one.
func (c Cluster) Reach(ctx context.Context) (failures error) {
	for _, address := range c.Brokers {
		err := c.askVersions(ctx, address)
		if err == nil {
			return nil
		}
		failures = errors.Join(failures, fmt.Errorf("%s does not answer as Kafka (%w): check the address and the --kafka-tls settings", address, err))
	}
	return failures
}

func (c Cluster) askVersions(ctx context.Context, address string) error {
	dial := (&net.Dialer{Timeout: dialTimeout}).DialContext
	if c.TLS != nil {
		dial = (&tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: c.TLS}).DialContext
	}
	if _, _, err := net.SplitHostPort(address); err != nil { // as the client takes it
		address = net.JoinHostPort(address, "9092")
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(dialTimeout))
	const correlationID = 1
	if _, err := conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, &kmsg.ApiVersionsRequest{}, correlationID)); err != nil {
		return err
	}
	var header [8]byte
	if _, err = io.ReadFull(conn, header[:]); err == nil && binary.BigEndian.Uint32(header[4:]) != correlationID {
		return errors.New("it speaks another protocol")
	}
	return err
}
