package pgdb

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/egress"
)

// Explain turns an error from a source into a connectors.Halt. It passes on nil, a cancellation,
// and what is a Halt already.
func Explain(err error) error {
	if _, done := errors.AsType[*connectors.StatusError](err); done || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	d := Diagnose(err)
	return &connectors.StatusError{State: d.State, Reason: strings.TrimSpace(d.Message + " " + d.Fix), Cause: err}
}

// Code returns the SQLSTATE of a server's error, or "" for any other error.
func Code(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

// IsLockConflict reports whether a statement gave up waiting for another session's lock.
func IsLockConflict(err error) bool {
	return Code(err) == pgerrcode.LockNotAvailable || Code(err) == pgerrcode.DeadlockDetected
}

// Diagnosis never quotes a network error, whose text can hold the operator's addresses.
type Diagnosis struct {
	State        connectors.State
	Check        string
	Message, Fix string
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func Diagnose(err error) Diagnosis {
	const reachable = "Check the host and port in source.url, and that the server and its firewall let Headgate in."
	if halt, ok := errors.AsType[*connectors.StatusError](err); ok && halt.Cause == nil {
		return Diagnosis{halt.State, "connection", halt.Reason, ""}
	}
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return diagnoseServer(server, is[*pgconn.ConnectError](err))
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Diagnosis{
			connectors.Blocked, "tls", fmt.Sprintf("The server's certificate cannot be trusted: %s.", certificate.Err),
			"Put the certificate of its CA in source.tls.ca, and use a host name that the server's certificate lists.",
		}
	}
	switch {
	case is[*egress.RefusedError](err):
		return Diagnosis{
			connectors.Blocked, "connection", "The host in source.url is not at a public address.",
			"Use the database's public address, or ask the operator to allow its network.",
		}
	case is[*pgproto3.ExceededMaxBodyLenErr](err):
		return Diagnosis{
			connectors.Blocked, "connection", fmt.Sprintf("The server sent a message of over %d MiB.", MaxMessageBytes>>20),
			"A row that large cannot be captured; if there is none, check that source.url names a PostgreSQL server.",
		}
	case is[*net.DNSError](err):
		return Diagnosis{connectors.Retrying, "connection", "The host name in source.url does not resolve.", "Check its spelling."}
	case errors.Is(err, syscall.ECONNREFUSED):
		return Diagnosis{connectors.Retrying, "connection", "The source refuses connections.", reachable}
	case refusedTLS(err):
		return Diagnosis{
			connectors.Blocked, "tls", "The server does not offer TLS.",
			"Set ssl = on in postgresql.conf, or, on a network that you trust, add ?sslmode=disable to source.url.",
		}
	case is[*pgconn.ConnectError](err):
		return Diagnosis{connectors.Retrying, "connection", "No PostgreSQL server answered at the source's address.", reachable}
	default:
		return Diagnosis{connectors.Retrying, "connection", "The connection to the source was lost or timed out.", ""}
	}
}

// refusedTLS has to match on text: pgx gives this error no type. It also lists it if it went on without TLS, and failed for another reason.
func refusedTLS(err error) bool {
	connecting, ok := errors.AsType[*pgconn.ConnectError](err)
	return ok && len(connecting.Config.Fallbacks) == 0 && strings.Contains(err.Error(), "server refused TLS connection")
}

func diagnoseServer(server *pgconn.PgError, connecting bool) Diagnosis {
	d := Diagnosis{connectors.Blocked, "connection", fmt.Sprintf("The source says: %.500s (%.5s).", server.Message, server.Code), ""}
	switch code := server.Code; {
	case code == pgerrcode.InvalidPassword:
		d.Fix = "Make the user and password in source.url match the role's."
	case code == pgerrcode.InvalidAuthorizationSpecification:
		d.Fix = "Check the user in source.url, that the role has LOGIN, and that pg_hba.conf lets it in from Headgate's address."
	case code == pgerrcode.InvalidCatalogName:
		d.Fix = "Correct the database's name in source.url."
	case code == pgerrcode.InsufficientPrivilege:
		d.Fix = "Give the role that right (for row security, BYPASSRLS); a check of the connector's spec lists the SQL."
	case code == pgerrcode.UndefinedObject && connecting:
		d.Fix = "Headgate needs PostgreSQL 14 or later."
	case code == pgerrcode.ProtocolViolation && connecting:
		d.Fix = "If source.url names a pooler such as PgBouncer, use the database's own host and port."
	case code == pgerrcode.ConfigurationLimitExceeded && strings.HasPrefix(server.Routine, "FileWrite"):
		d.Fix = "Raise temp_file_limit for the role."
	case code == pgerrcode.ConfigurationLimitExceeded && !connecting:
		d.Fix = "Raise max_replication_slots and restart the server, or drop a slot that nobody uses."
	case code == pgerrcode.OutOfMemory && server.Routine == "LockAcquireExtended":
		d.State = connectors.Retrying
		d.Fix = "Raise max_locks_per_transaction. For a table with many partitions, granting the role SELECT on each lets Headgate read them one at a time."
	case code == pgerrcode.UntranslatableCharacter:
		d.Fix = "A row holds a byte that is no character in the database's encoding. Correct it; if a change has brought it, also drop the slot and ask for a copy."
	case code == pgerrcode.TooManyConnections:
		d.State, d.Fix = connectors.Retrying, "Close other connections, or raise the limit: max_wal_senders, max_connections or the role's own."
	default:
		d.State = connectors.Retrying
	}
	return d
}
