package mysql

import (
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// lost returns the finding that any of a table's rows may differ. why completes a sentence.
func lost(table connectors.TableName, why string) source.Finding {
	reason := fmt.Sprintf("%s changed without events: %s.", table, why)
	return source.Finding{Cause: source.LostEvents, Divergence: source.RowsDiffer, Reason: reason}
}

// suspected is lost for what is most often harmless.
func suspected(table connectors.TableName, why string) source.Finding {
	reason := fmt.Sprintf("%s may have changed without events: %s.", table, why)
	return source.Finding{Cause: source.Maintenance, Divergence: source.RowsDiffer, Reason: reason}
}

// unsendable returns the finding that a table's changes cannot be sent until somebody has mended it.
func unsendable(reason string) source.Finding {
	return source.Finding{Cause: source.LostEvents, Divergence: source.Unsendable, Reason: reason, Lasting: true}
}

// harmOf returns the worst that other values in a column can do. Under another key, or without one, a row with other
// values is another row.
func harmOf(table *source.Table, column string) source.Divergence {
	if table.IsKey(column) || !table.HasKey() {
		return source.RowsDiffer
	}
	return source.ValuesDiffer
}

func filledColumn(table *source.Table, column event.Column) source.Finding {
	finding := lost(table.Name, fmt.Sprintf("the column %q was added with a value for every row", column.Name))
	finding.Divergence = harmOf(table, column.Name)
	finding.Cause = source.ColumnChanged
	if table.Defaults[column.ID] != nil {
		finding.Cause = source.ColumnAdded
	}
	return finding
}

// cascaded returns the finding that a change to an ancestor may have been passed on to a table.
func cascaded(spec *connectors.Spec, table, ancestor connectors.TableName) source.Finding {
	finding := suspected(table, fmt.Sprintf("a change to %s may have cascaded to it, which is not logged", ancestor))
	if spec.RepairsCascades(table) {
		finding.Cause = source.Cascade
	}
	return finding
}
