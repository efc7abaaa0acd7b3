package pgdb

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/headgate-cdc/headgate/connectors"
)

// sessionSettings overrides whatever the role or database sets that would change the text of a
// value, hide rows, or cut a long session short. They go in the startup message, not in SET, so
// that a pooler refuses them rather than passing them on to the application's sessions.
// lc_monetary is left alone, because it says what a stored amount of money means.
func sessionSettings(address connectors.Address) map[string]string {
	settings := map[string]string{
		"application_name":                    address.ApplicationName,
		"client_encoding":                     "UTF8",
		"DateStyle":                           "ISO",
		"TimeZone":                            "UTC",
		"IntervalStyle":                       "iso_8601",
		"extra_float_digits":                  "3",
		"bytea_output":                        "hex",
		"quote_all_identifiers":               "off",
		"search_path":                         "pg_catalog",
		"standard_conforming_strings":         "on",
		"row_security":                        "off",
		"default_transaction_isolation":       "read committed",
		"statement_timeout":                   "0",
		"lock_timeout":                        "0",
		"idle_in_transaction_session_timeout": "0",
		"idle_session_timeout":                "0",
		"wal_sender_timeout":                  strconv.FormatInt(SenderTimeout.Milliseconds(), 10),
		"tcp_keepalives_idle":                 "10", // These make a dead worker's session release its locks.
		"tcp_keepalives_interval":             "5",
		"tcp_keepalives_count":                "4",
		"client_min_messages":                 "warning",
		"jit":                                 "off",
	}
	if address.Options != "" {
		settings["options"] = address.Options
	}
	return settings
}

// adjustSession makes the settings that depend on the server.
func adjustSession(ctx context.Context, conn *pgconn.PgConn) error {
	ctx, cancel := context.WithTimeout(ctx, stallLimit)
	defer cancel()
	if err := recordBackend(ctx, conn); err != nil {
		return err
	}
	if MajorVersion(conn) >= 17 {
		if err := conn.Exec(ctx, "SET transaction_timeout = 0").Close(); err != nil {
			return fmt.Errorf("set transaction_timeout: %w", err)
		}
	}
	// Asked for UTF-8, such a server fails the whole stream at one invalid byte. With raw bytes, Headgate can
	// name the row instead.
	if conn.ParameterStatus("server_encoding") == "SQL_ASCII" {
		if err := conn.Exec(ctx, "SET client_encoding = 'SQL_ASCII'").Close(); err != nil {
			return fmt.Errorf("set client_encoding: %w", err)
		}
	}
	return nil
}

// SendsAnyBytes reports whether a connection's texts may not be UTF-8.
func SendsAnyBytes(conn *pgconn.PgConn) bool {
	return conn.ParameterStatus("client_encoding") != "UTF8"
}

// MajorVersion returns the major version of a connection's server, such as 17.
func MajorVersion(conn *pgconn.PgConn) int {
	version := conn.ParameterStatus("server_version")
	digits := len(version) - len(strings.TrimLeft(version, "0123456789"))
	major, _ := strconv.Atoi(version[:digits])
	return major
}
