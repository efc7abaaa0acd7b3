package mydb

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/connection"
)

// The numbers of errors that package mysql does not name.
const (
	mariaDBStatementTimeout = 1969
	queryTimeout            = 3024
	accountLocked           = 3118
	secureTransportRequired = 3159
	mariaDBAccountLocked    = 4151
)

// errLocked stands for a lock conflict of which the server has only warned.
var errLocked = &ServerError{Code: mysql.ER_LOCK_WAIT_TIMEOUT, Message: "The table is being altered"}

// Explain turns an error from a source into a connectors.StatusError. It returns nil, a cancellation and
// a StatusError unchanged.
func Explain(err error) error { return connection.Explain(err, Diagnose) }

// IsLockConflict reports whether a statement gave up waiting for another session's lock.
func IsLockConflict(err error) bool {
	switch Code(err) {
	case mysql.ER_LOCK_WAIT_TIMEOUT, mysql.ER_LOCK_DEADLOCK, queryTimeout, mariaDBStatementTimeout:
		return true
	default:
		return false
	}
}

// IsMissingTable reports whether a statement names a table that does not exist.
func IsMissingTable(err error) bool {
	return Code(err) == mysql.ER_NO_SUCH_TABLE || Code(err) == mysql.ER_BAD_DB_ERROR
}

// IsDenied reports whether the user lacks a right that a statement needs.
func IsDenied(err error) bool {
	switch Code(err) {
	case mysql.ER_DBACCESS_DENIED_ERROR, mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_COLUMNACCESS_DENIED_ERROR,
		mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR:
		return true
	default:
		return false
	}
}

// IsInvalidSQL reports whether the server refuses a statement for its text or its values, or for want of a right.
func IsInvalidSQL(err error) bool {
	server, ok := errors.AsType[*ServerError](err)
	if !ok {
		return false
	}
	// These classes of SQLSTATE are for cardinality, data, transactions that only read, and syntax or access.
	class := server.State[:min(2, len(server.State))]
	return slices.Contains([]string{"21", "22", "25", "42"}, class) || slices.Contains(invalidExpressions, server.Code)
}

// invalidExpressions are the errors of an expression that have only the general SQLSTATE.
var invalidExpressions = []uint16{
	mysql.ER_INVALID_GROUP_FUNC_USE, mysql.ER_UNKNOWN_SYSTEM_VARIABLE, mysql.ER_WRONG_ARGUMENTS, mysql.ER_WRONG_VALUE,
	mysql.ER_CANT_AGGREGATE_2COLLATIONS, mysql.ER_CANT_AGGREGATE_NCOLLATIONS, mysql.ER_UNKNOWN_COLLATION,
}

// Diagnose says what an error from a source means, whether trying again can help, and what the tenant can do.
func Diagnose(err error) connection.Diagnosis {
	if server, ok := errors.AsType[*ServerError](err); ok {
		state, fix := adviseOn(err)
		message := fmt.Sprintf("The source says: %.500s (%d).", server.Message, server.Code)
		return connection.Diagnosis{State: state, Check: "connection", Message: message, Fix: fix}
	}
	if diagnosis, isKnown := connection.Diagnose(err); isKnown {
		return diagnosis
	}
	switch {
	case errors.Is(err, ErrTooLarge):
		return connection.Blocked("connection",
			fmt.Sprintf("The server sent a message of over %d MiB.", connection.MaxMessageBytes>>20),
			"A row that large cannot be captured; leave its large column out, or take its table out of the spec.")
	case errors.Is(err, errNoTLS):
		return connection.Blocked("tls", "The server does not offer TLS.",
			"Give it ssl_cert and ssl_key, or, on a network that you trust, add ?sslmode=disable to source.url.")
	case connection.Is[*loginError](err):
		return connection.Retrying("No MySQL or MariaDB server that Headgate can log in to answered at the source's "+
			"address.", connection.CheckAddress)
	default:
		return connection.Lost()
	}
}

// adviseOn returns the state and the fix for an error that the server has sent.
func adviseOn(err error) (connectors.State, string) {
	if IsDenied(err) {
		return connectors.Blocked, "Give the user that right; a check of the connector's spec lists the SQL."
	}
	isLogin := connection.Is[*loginError](err)
	switch code := Code(err); {
	case code == mysql.ER_ACCESS_DENIED_ERROR && isLogin:
		return connectors.Blocked, "Make the user and password in source.url match an account that may connect " +
			"from Headgate's address."
	case code == mysql.ER_ACCESS_DENIED_ERROR:
		return connectors.Blocked, "Grant the user REPLICATION SLAVE and REPLICATION CLIENT on *.*."
	case code == mysql.ER_HOST_NOT_PRIVILEGED:
		return connectors.Blocked, "Make an account that may connect from Headgate's address."
	case code == accountLocked, code == mariaDBAccountLocked, code == mysql.ER_MUST_CHANGE_PASSWORD,
		code == mysql.ER_MUST_CHANGE_PASSWORD_LOGIN:
		return connectors.Blocked, "Unlock the account, or give it a new password."
	case code == secureTransportRequired:
		return connectors.Blocked, "Remove sslmode=disable from source.url."
	case code == mysql.ER_UNKNOWN_SYSTEM_VARIABLE:
		return connectors.Blocked, "Headgate needs MySQL 8.0 or MariaDB 10.11, or later. " +
			"If source.url names a proxy, use the database's own host and port."
	case code == mysql.ER_CON_COUNT_ERROR, code == mysql.ER_TOO_MANY_USER_CONNECTIONS, code == mysql.ER_USER_LIMIT_REACHED:
		return connectors.Retrying, "Close other connections, or raise max_connections or the user's own limit."
	default:
		return connectors.Retrying, ""
	}
}
