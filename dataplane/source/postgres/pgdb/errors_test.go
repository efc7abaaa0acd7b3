package pgdb

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
)

// dialWithoutTLS leads to a server in memory, which declines TLS and then goes away.
func dialWithoutTLS(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		const requestForTLS = "\x00\x00\x00\x08\x04\xd2\x16\x2f"
		if first, _ := io.ReadAll(io.LimitReader(server, int64(len(requestForTLS)))); string(first) == requestForTLS {
			_, _ = server.Write([]byte("N"))
		}
	}()
	return client, nil
}

func TestServerWithoutTLSIsBlamedOnlyIfThatIsRequired(t *testing.T) {
	for mode, want := range map[string]connectors.State{"require": connectors.Blocked, "prefer": connectors.Retrying} {
		db, err := Open(connectors.Source{URL: "postgres://u@127.0.0.1/d?sslmode=" + mode}, dialWithoutTLS)
		if err != nil {
			t.Fatal(err)
		}
		_, err = db.Connect(t.Context())
		db.Close()
		if state, reason := connectors.Explain(err); state != want {
			t.Errorf("%s: got %s: %s", mode, state, reason)
		}
	}
}
