package harness

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/headgate-cdc/headgate/internal/localstack"
)

// MySQLNull is how Query and Value show a NULL.
const MySQLNull = "NULL"

// MySQLSession is one connection as root, for transactions and session settings.
type MySQLSession struct {
	TB   testing.TB
	Conn *client.Conn
}

// Connect returns a session in the database, which lasts until it is closed or the test ends.
func (m *MySQL) Connect() *MySQLSession {
	m.TB.Helper()
	session := m.connectTo(m.Database)
	m.TB.Cleanup(session.Close)
	return session
}

func (m *MySQL) connectTo(database string) *MySQLSession {
	m.TB.Helper()
	return &MySQLSession{m.TB, Must(m.Server.Connect(m.TB.Context(), database))(m.TB)}
}

// Close ends the session, which rolls back an open transaction. It is harmless twice.
func (s *MySQLSession) Close() { _ = s.Conn.Close() }

// Try runs texts, each of any number of statements, up to the first statement that fails.
func (s *MySQLSession) Try(texts ...string) error {
	for _, text := range texts {
		if strings.TrimSpace(text) == "" {
			continue
		}
		if err := localstack.ExecMySQL(s.Conn, text); err != nil {
			return fmt.Errorf("%w, in %.500s", err, text)
		}
	}
	return nil
}

// Exec is Try that ends the test on an error.
func (s *MySQLSession) Exec(texts ...string) {
	s.TB.Helper()
	Check(s.TB, s.Try(texts...))
}

// Query returns a query's rows as text. Each ? in the query takes one of args. The client parses floating-point
// numbers, so cast one to CHAR to see the server's own text.
func (s *MySQLSession) Query(sql string, args ...any) (rows [][]string) {
	s.TB.Helper()
	result, err := s.Conn.Execute(sql, args...)
	if err != nil {
		s.TB.Fatalf("%v, in %.500s", err, sql)
	}
	defer result.Close()
	for _, values := range result.Values {
		row := make([]string, len(values))
		for i := range values {
			switch value := values[i].Value().(type) {
			case nil:
				row[i] = MySQLNull
			case []byte:
				row[i] = string(value)
			default:
				row[i] = fmt.Sprint(value)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// Value returns the first value of a query's one row.
func (s *MySQLSession) Value(sql string, args ...any) string {
	s.TB.Helper()
	rows := s.Query(sql, args...)
	if len(rows) != 1 {
		s.TB.Fatalf("got %d rows, want one: %s", len(rows), sql)
	}
	return rows[0][0]
}

func execAsRoot(ctx context.Context, server *localstack.MySQL, database string, texts ...string) error {
	conn, err := server.Connect(ctx, database)
	if err != nil {
		return err
	}
	defer conn.Close()
	return (&MySQLSession{Conn: conn}).Try(texts...)
}

// Try is [MySQLSession.Try] in a new session. It may be called from any goroutine.
func (m *MySQL) Try(texts ...string) error {
	return execAsRoot(m.TB.Context(), m.Server, m.Database, texts...)
}

// Exec is [MySQLSession.Exec] in a new session. Each statement commits by itself, unless BEGIN comes before it.
func (m *MySQL) Exec(texts ...string) {
	m.TB.Helper()
	Check(m.TB, m.Try(texts...))
}

// Query is [MySQLSession.Query] in a new session.
func (m *MySQL) Query(sql string, args ...any) [][]string {
	m.TB.Helper()
	session := m.connectTo(m.Database)
	defer session.Close()
	return session.Query(sql, args...)
}

// Value is [MySQLSession.Value] in a new session.
func (m *MySQL) Value(sql string, args ...any) string {
	m.TB.Helper()
	session := m.connectTo(m.Database)
	defer session.Close()
	return session.Value(sql, args...)
}

// Await waits until a query's first value is true.
func (m *MySQL) Await(sql string, args ...any) {
	m.TB.Helper()
	session := m.connectTo(m.Database)
	defer session.Close()
	Eventually(m.TB, func() error {
		rows := session.Query(sql, args...)
		return Unless(len(rows) > 0 && rows[0][0] == "1", "not true: %s %v", sql, args)
	})
}
