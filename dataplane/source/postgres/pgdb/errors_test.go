package pgdb

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/headgate-cdc/headgate/connectors"
)

// dialWithoutTLS leads to a server in memory, which declines TLS and then goes away.
func dialWithoutTLS(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		const requestForTLS = "\x00\x00\x00\x08\x04\xd2\x16\x2f"
		first, _ := io.ReadAll(io.LimitReader(server, int64(len(requestForTLS))))
		if string(first) == requestForTLS {
			_, _ = server.Write([]byte("N"))
		}
	}()
	return client, nil
}

func TestOperatorLearnsTheStepAndTheTenantNoAddress(t *testing.T) {
	dial := func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("no route by the internal gateway")
	}
	db, err := Open(connectors.Source{URL: "postgres://u@127.0.0.1/d"}, dial)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	_, err = db.HasPublication(t.Context(), "p")
	_, reason := connectors.Explain(err)
	if !strings.Contains(err.Error(), "look up publication: ") || !strings.Contains(err.Error(), "gateway") {
		t.Errorf("the operator sees %v", err)
	}
	if strings.Contains(reason, "publication") || strings.Contains(reason, "gateway") {
		t.Errorf("the tenant sees %s", reason)
	}
}

func TestServerErrorsBlockOnlyIfAPersonMustAct(t *testing.T) {
	for code, want := range map[string]connectors.State{
		pgerrcode.InvalidPassword:            connectors.Blocked,
		pgerrcode.InsufficientPrivilege:      connectors.Blocked,
		pgerrcode.ConfigurationLimitExceeded: connectors.Blocked,
		pgerrcode.TooManyConnections:         connectors.Retrying,
		pgerrcode.AdminShutdown:              connectors.Retrying,
	} {
		err := explainStep("step", &pgconn.PgError{Code: code})
		if state, _ := connectors.Explain(err); state != want || Code(err) != code {
			t.Errorf("%s gives %s, with the code %q", code, state, Code(err))
		}
	}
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
