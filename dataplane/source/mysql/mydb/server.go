package mydb

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
)

// Server is what a session has learnt of its server when it began.
type Server struct {
	IsMariaDB           bool
	Major, Minor, Patch int
	Identity            Identity
	IsReadOnly          bool
	// IgnoresCase says that the names of databases and tables are compared without their case.
	IgnoresCase bool
}

// Identity tells one server from another.
type Identity struct {
	ServerID uint32
	Host     string
	// Origin is that of the server's own transactions.
	Origin gtid.Origin
}

// IsAtLeast compares the server's version.
func (s Server) IsAtLeast(major, minor int) bool {
	return s.Major > major || s.Major == major && s.Minor >= minor
}

func (s Server) String() string {
	product := "MySQL"
	if s.IsMariaDB {
		product = "MariaDB"
	}
	return fmt.Sprintf("%s %d.%d.%d", product, s.Major, s.Minor, s.Patch)
}

func readServer(ctx context.Context, conn *Conn) (Server, error) {
	row, err := conn.QueryRow(ctx, `SELECT @@version, @@GLOBAL.server_id, @@hostname, @@read_only + 0,
		@@lower_case_table_names /*!80000 , @@server_uuid */ /*M!100000 , @@GLOBAL.gtid_domain_id */`)
	if err != nil {
		return Server{}, err
	}
	s := Server{
		IsMariaDB:   strings.Contains(row.Text(0), "MariaDB"),
		Identity:    Identity{ServerID: uint32(row.Int(1)), Host: row.Text(2)},
		IsReadOnly:  row.Int(3) != 0,
		IgnoresCase: row.Int(4) != 0,
	}
	if _, err := fmt.Sscanf(row.Text(0), "%d.%d.%d", &s.Major, &s.Minor, &s.Patch); err != nil {
		return Server{}, fmt.Errorf("%w: %w", errMalformed, err)
	}
	if s.IsMariaDB {
		s.Identity.Origin = gtid.Origin{IsDomain: true, Domain: uint32(row.Int(5))}
	} else {
		s.Identity.Origin.UUID, _ = uuid.Parse(row.Text(5)) // A server that is too old has none.
	}
	return s, nil
}

// Settings has the values of some global variables, by name. It lacks those that the server does not have.
type Settings map[string]string

// ReadSettings reads the variables of some names.
func ReadSettings(ctx context.Context, conn *Conn, names ...string) (Settings, error) {
	rows, err := conn.Query(ctx, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('"+strings.Join(names, "','")+"')")
	if err != nil {
		return nil, fmt.Errorf("read settings: %w", err)
	}
	settings := Settings{}
	for _, row := range rows {
		settings[row.Text(0)] = row.Text(1)
	}
	return settings, nil
}

// Requirement is a variable that must have a value, wherever the server has that variable.
type Requirement struct {
	Name, Value string
}

// LogRequirements are what it takes for the binlog to have every change whole, with its columns' names and a GTID.
var LogRequirements = []Requirement{
	{"log_bin", "ON"},
	{"binlog_format", "ROW"},
	{"binlog_row_image", "FULL"},
	{"binlog_row_metadata", "FULL"},
	{"gtid_mode", "ON"},
}

// ReadRetention returns how long the server keeps a binlog file after its last write, or 0 if that is for ever or is
// not known.
func ReadRetention(ctx context.Context, conn *Conn) (time.Duration, error) {
	settings, err := ReadSettings(ctx, conn,
		"binlog_expire_logs_seconds", "expire_logs_days", "binlog_expire_logs_auto_purge", "basedir")
	if err != nil || settings["binlog_expire_logs_auto_purge"] == "OFF" {
		return 0, err
	}
	// RDS and Aurora purge the files themselves, by a setting that the user may not be allowed to read.
	if strings.HasPrefix(settings["basedir"], "/rdsdbbin/") {
		row, err := conn.QueryRow(ctx, "SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'")
		if Code(err) != 0 {
			return 0, nil
		}
		return time.Duration(row.Int(0)) * time.Hour, err
	}
	seconds, _ := strconv.ParseFloat(settings["binlog_expire_logs_seconds"], 64)
	if seconds == 0 {
		days, _ := strconv.ParseFloat(settings["expire_logs_days"], 64)
		seconds = days * 24 * 60 * 60
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

// LogsCascades reports whether the binlog has the rows that a foreign key's cascade changes.
func LogsCascades(ctx context.Context, conn *Conn) (bool, error) {
	settings, err := ReadSettings(ctx, conn, "innodb_native_foreign_keys")
	return settings["innodb_native_foreign_keys"] == "OFF", err
}

// ReadCharsets gives the character set of each collation's id.
func ReadCharsets(ctx context.Context, conn *Conn) (map[uint64]string, error) {
	table := "COLLATIONS"
	if conn.Server.IsMariaDB { // Only there are the ids of the collations that several character sets share.
		table = "COLLATION_CHARACTER_SET_APPLICABILITY"
	}
	rows, err := conn.Query(ctx, "SELECT ID, CHARACTER_SET_NAME FROM information_schema."+table)
	if err != nil {
		return nil, fmt.Errorf("read character sets: %w", err)
	}
	charsets := make(map[uint64]string, len(rows))
	for _, row := range rows {
		charsets[uint64(row.Int(0))] = row.Text(1)
	}
	return charsets, nil
}

// QuoteTable returns a table's name for a statement.
func QuoteTable(table connectors.TableName) string {
	return column.QuoteName(table.Schema) + "." + column.QuoteName(table.Name)
}

var stringEscaper = strings.NewReplacer(`\`, `\\`, `'`, `''`, "\x00", `\0`)

// QuoteString makes any text one string, under the session's sql_mode.
func QuoteString(text string) string { return "'" + stringEscaper.Replace(text) + "'" }
