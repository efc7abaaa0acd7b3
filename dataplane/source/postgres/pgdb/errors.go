package pgdb

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/connection"
)

// Explain turns an error from a source into a connectors.StatusError. It returns nil, a cancellation and
// a StatusError unchanged.
func Explain(err error) error { return connection.Explain(err, Diagnose) }

// explainStep is Explain, with the name of the failed step added to the cause. The tenant does not see that name.
func explainStep(step string, err error) error {
	if !connection.NeedsExplaining(err) {
		return err
	}
	return Explain(fmt.Errorf("%s: %w", step, err))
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

// isInvalidSQL reports whether the server refuses a statement for its text or its values, or for want of a right.
func isInvalidSQL(err error) bool {
	return pgerrcode.IsSyntaxErrororAccessRuleViolation(Code(err)) || pgerrcode.IsDataException(Code(err))
}

// Diagnose says what an error from a source means, whether trying again can help, and what the tenant can do.
func Diagnose(err error) connection.Diagnosis {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		state, fix := adviseOn(server, connection.Is[*pgconn.ConnectError](err))
		message := fmt.Sprintf("The source says: %.500s (%.5s).", server.Message, server.Code)
		return connection.Diagnosis{State: state, Check: "connection", Message: message, Fix: fix}
	}
	if diagnosis, isKnown := connection.Diagnose(err); isKnown {
		return diagnosis
	}
	switch {
	case connection.Is[*pgproto3.ExceededMaxBodyLenErr](err):
		return connection.Blocked("connection",
			fmt.Sprintf("The server sent a message of over %d MiB.", connection.MaxMessageBytes>>20),
			"A row that large cannot be captured; if there is none, check that source.url names a PostgreSQL server.")
	case refusedTLS(err):
		return connection.Blocked("tls", "The server does not offer TLS.",
			"Set ssl = on in postgresql.conf, or, on a network that you trust, add ?sslmode=disable to source.url.")
	case connection.Is[*pgconn.ConnectError](err):
		return connection.Retrying("No PostgreSQL server answered at the source's address.", connection.CheckAddress)
	default:
		return connection.Lost()
	}
}

// refusedTLS reports whether connecting failed because the server has no TLS. It has to match on text, since pgx
// gives this error no type. With a fallback to plain text, pgx lists the error too, although it was not the cause.
func refusedTLS(err error) bool {
	connecting, ok := errors.AsType[*pgconn.ConnectError](err)
	return ok && len(connecting.Config.Fallbacks) == 0 && strings.Contains(err.Error(), "server refused TLS connection")
}

// adviseOn returns the state and the fix for an error that the server has sent.
func adviseOn(server *pgconn.PgError, connecting bool) (connectors.State, string) {
	code := server.Code
	switch {
	case code == pgerrcode.InvalidPassword:
		return connectors.Blocked, "Make the user and password in source.url match the role's."
	case code == pgerrcode.InvalidAuthorizationSpecification:
		return connectors.Blocked, "Check the user in source.url, that the role has LOGIN, " +
			"and that pg_hba.conf lets it in from Headgate's address."
	case code == pgerrcode.InvalidCatalogName:
		return connectors.Blocked, "Correct the database's name in source.url."
	case code == pgerrcode.InsufficientPrivilege:
		return connectors.Blocked, "Give the role that right (for row security, BYPASSRLS); " +
			"a check of the connector's spec lists the SQL."
	case code == pgerrcode.UndefinedObject && connecting: // An older server does not know one of sessionSettings.
		return connectors.Blocked, "Headgate needs PostgreSQL 14 or later."
	case code == pgerrcode.ProtocolViolation && connecting:
		return connectors.Blocked, "If source.url names a pooler such as PgBouncer, use the database's own host and port."
	case code == pgerrcode.ConfigurationLimitExceeded && strings.HasPrefix(server.Routine, "FileWrite"):
		return connectors.Blocked, "Raise temp_file_limit for the role."
	case code == pgerrcode.ConfigurationLimitExceeded && !connecting:
		return connectors.Blocked, "Raise max_replication_slots and restart the server, or drop a slot that nobody uses."
	case code == pgerrcode.OutOfMemory && server.Routine == "LockAcquireExtended":
		return connectors.Retrying, "Raise max_locks_per_transaction. For a table with many partitions, " +
			"granting the role SELECT on each lets Headgate read them one at a time."
	case code == pgerrcode.UntranslatableCharacter:
		return connectors.Blocked, "A row holds a byte that is not a character in the database's encoding. " +
			"Correct it; if a change has brought it, also drop the slot and ask for a snapshot."
	case code == pgerrcode.TooManyConnections:
		return connectors.Retrying, "Close other connections, or raise the limit: " +
			"max_wal_senders, max_connections or the role's own."
	default:
		return connectors.Retrying, ""
	}
}
