package preflight

import (
	"fmt"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// CreateSignalTable implements inspection.Dialect.
func (*preflight) CreateSignalTable(table connectors.TableName) string {
	return fmt.Sprintf("CREATE TABLE %s (id varchar(64) PRIMARY KEY, type varchar(64) NOT NULL, data text);",
		mydb.QuoteTable(table))
}

// CreateUniqueIndex implements inspection.Dialect.
func (*preflight) CreateUniqueIndex(table connectors.TableName, columns []string) string {
	quoted := make([]string, len(columns))
	for i, name := range columns {
		quoted[i] = column.QuoteName(name)
	}
	return fmt.Sprintf("ALTER TABLE %s ADD UNIQUE (%s);", mydb.QuoteTable(table), strings.Join(quoted, ", "))
}

// SetNotNull implements inspection.Dialect. MODIFY drops whatever it does not repeat, such as a default or a collation,
// so the definition is left to the table's owner.
func (*preflight) SetNotNull(table connectors.TableName, columns []string) string {
	clauses := make([]string, len(columns))
	for i, name := range columns {
		clauses[i] = "MODIFY " + column.QuoteName(name) + " <its definition> NOT NULL"
	}
	return fmt.Sprintf("ALTER TABLE %s %s;", mydb.QuoteTable(table), strings.Join(clauses, ", "))
}
