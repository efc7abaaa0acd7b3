package harness

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// MySQLPipeline is a Pipeline whose source is MySQL or MariaDB.
type MySQLPipeline struct {
	*Connector
	Site   *Site
	Source *MySQL
	Worker *Process
}

// Spec returns the spec of a connector for every table of the database, with some edits.
func (m *MySQL) Spec(edit ...func(*connectors.Spec)) connectors.Spec {
	return edited(SpecFor(m.URL, m.Database+".*"), edit)
}

// NewMySQLPipeline captures every table of a database, and returns once the first snapshot has ended.
func NewMySQLPipeline(source *MySQL, edit ...func(*connectors.Spec)) *MySQLPipeline {
	source.TB.Helper()
	return NewLimitedMySQLPipeline(source, tenants.Overrides{}, edit...)
}

// NewLimitedMySQLPipeline is NewMySQLPipeline for a tenant with limits of its own.
func NewLimitedMySQLPipeline(source *MySQL, limits tenants.Overrides, edit ...func(*connectors.Spec)) *MySQLPipeline {
	source.TB.Helper()
	p := &MySQLPipeline{Site: NewSite(source.TB), Source: source}
	p.Worker = p.Site.StartWorker()
	p.Connector = p.Site.Onboard("", limits).CreateConnector(source.Spec(edit...))
	p.Await(connectors.Streaming)
	return p
}

// RestartWorker stops the worker in good order, runs meanwhile, and starts another.
func (p *MySQLPipeline) RestartWorker(meanwhile func()) {
	p.Worker.Terminate()
	meanwhile()
	p.Worker = p.Site.StartWorker()
}

// AwaitEqual waits until a table of integers and text equals its topic, and returns the topic's records.
func (p *MySQLPipeline) AwaitEqual(table string) (records []Record) {
	p.TB.Helper()
	Eventually(p.TB, func() error {
		records = p.Records(table)
		return compareRows(p.Source.Rows(table), Fold(p.TB, records, false))
	})
	return records
}

// NewMySQLStandalone captures every table of a database, to Kafka. Nothing has run yet. The result's Source is nil.
func NewMySQLStandalone(tb testing.TB, source *MySQL, edit ...func(*connectors.Spec)) *Standalone {
	tb.Helper()
	return newStandalone(tb, source, source.Spec(), edit)
}

// Rows returns the rows of a table whose columns are integers and text.
func (m *MySQL) Rows(table string) (rows []Row) {
	m.TB.Helper()
	var pairs []string
	for _, column := range m.Query("SHOW COLUMNS FROM " + table) {
		pairs = append(pairs, fmt.Sprintf("'%s', `%[1]s`", column[0]))
	}
	for _, text := range m.Query(fmt.Sprintf("SELECT JSON_OBJECT(%s) FROM %s", strings.Join(pairs, ", "), table)) {
		var row Row
		Check(m.TB, json.Unmarshal([]byte(text[0]), &row))
		rows = append(rows, row)
	}
	return rows
}

// RequireTable compares rows with a table whose columns are integers and text.
func (m *MySQL) RequireTable(table string, rows []Row) {
	m.TB.Helper()
	Check(m.TB, compareRows(m.Rows(table), rows))
}
