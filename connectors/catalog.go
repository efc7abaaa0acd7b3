package connectors

import (
	"encoding/json"

	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

// CatalogRequest asks what a database has that could be captured.
type CatalogRequest struct {
	Source    Source   `json:"source"`
	Connector string   `json:"connector,omitempty" doc:"One whose secrets stand in for those that source lacks."`
	ColumnsOf []string `json:"columnsOf,omitempty" maxItems:"2000" doc:"The tables whose columns are wanted, as the catalog names them."`
}

// Validate returns, as field.Errors, all that is wrong with the request.
func (r CatalogRequest) Validate() error {
	var faults field.Errors
	r.Source.validate(&faults)
	return faults.Err()
}

// Catalog lists a database's tables, with the checks that concern its whole server.
type Catalog struct {
	Report
	Provider string         `json:"provider,omitempty" example:"Amazon RDS"`
	Tables   []CatalogTable `json:"tables" nullable:"false"`
	Omitted  int            `json:"omitted,omitempty" doc:"How many more tables there are than are listed."`
}

// CatalogTable is a table that a spec could select.
type CatalogTable struct {
	Name    string          `json:"name" doc:"In SQL spelling."`
	Rows    int64           `json:"rows" doc:"By the source's statistics."`
	Bytes   tenants.Size    `json:"bytes"`
	Key     []string        `json:"key" nullable:"false"`
	Checks  Checks          `json:"checks,omitempty" doc:"What would fail, or is worth knowing."`
	Columns []CatalogColumn `json:"columns,omitempty"`
}

// CatalogColumn is a column that a table's records could have.
type CatalogColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// PreviewRequest asks for a record as a connector would write it.
type PreviewRequest struct {
	Spec  Spec   `json:"spec" doc:"If a connector has its name, that one's secrets stand in for those that it lacks."`
	Table string `json:"table,omitempty" doc:"By default the largest."`
}

// Preview is the record of a table's first row. A hash in it is not the one that the connector will give.
type Preview struct {
	Table    string          `json:"table"`
	Topic    string          `json:"topic"`
	Empty    bool            `json:"empty,omitempty" doc:"There is no row to send, so every value is null."`
	Filtered bool            `json:"filtered,omitempty" doc:"The table has a row filter, so empty says that no row passes it."`
	Key      json.RawMessage `json:"key"`
	Value    json.RawMessage `json:"value"`
}

// WhyEmpty explains a preview that shows no row. It returns "" for any other.
func (p Preview) WhyEmpty() string {
	switch {
	case !p.Empty:
		return ""
	case p.Filtered:
		return "No row matches the row filter, so every value is null."
	default:
		return "The table has no row yet, so every value is null."
	}
}
