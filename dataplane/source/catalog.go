package source

import (
	"context"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
)

// Catalog tells what a stream would tell late or never: that a table was dropped, or that its rows may have changed
// without events. It may be used from any goroutine, and never waits for a lock on a table.
type Catalog interface {
	Describe(ctx context.Context, request CatalogRequest) (CatalogReading, error)
	// HasChangedSilently reports whether any value of a table may have changed without an event since it was last
	// described. The answer holds for all that precedes the position.
	HasChangedSilently(ctx context.Context, state State, table *Table) (changed bool, asOf event.Position, err error)
	// EstimateRows returns about how many rows each table has.
	EstimateRows(ctx context.Context, tables []*Table) (map[event.TableID]int64, error)
}

// CatalogRequest says what to read of a catalog.
type CatalogRequest struct {
	State  State
	Tables []*Table
	// Afresh chooses tables whose shape is wanted even if nothing about them has changed.
	Afresh map[event.TableID]bool
	// Poll says that Tables are all of the connector's, and also asks for those that are unfit, and for new ones.
	Poll bool
}

// CatalogReading is one look at a catalog.
type CatalogReading struct {
	// Began is from before the look, and Position covers every change to the catalog that the look saw.
	Began, Position event.Position
	// Tables has those that still exist.
	Tables map[event.TableID]Description
	// Unrouted is empty unless the spec selects tables that the request lacks. It changes when they do.
	Unrouted string
	Effects  CatalogEffects
}

// CatalogEffects is what a reading means for the adapter's own state. Only the stream's goroutine calls it.
type CatalogEffects interface {
	// NeedsNewStream reports whether the stream must be opened again before a poll can be relied on.
	NeedsNewStream() bool
	// AfterPoll returns the state once a poll has been acted on. complete says that it was for every table.
	AfterPoll(state State, complete bool) State
	// AfterReconfiguration returns the state once the connector has been given other tables or rules at a position.
	AfterReconfiguration(state State, at event.Position) State
}

// Description is a table as the catalog has it now.
type Description struct {
	Name connectors.TableName
	// Identity names the columns that tell its rows apart, if any do.
	Identity []string
	Capture  Capture
	// Unfit says that its changes cannot be matched to its rows. UnfitReason is set if the tenant is to be told so.
	Unfit       bool
	UnfitReason string
	// Locked says that the table could not be examined this time.
	Locked bool

	// The rest is set only if the table has changed since its State, or was asked for afresh.

	// Shape has the columns that the source sends, and AllColumns the ids and names of all that the table has.
	Shape      *event.Table
	AllColumns []Column
	Details    TableDetails
}

// TableDetails is what only the adapter understands of a table's description. It does no I/O.
type TableDetails interface {
	// Compare returns the ways in which a table's rows may have changed without events between its state and the
	// description, the worst first. It need not tell what has happened: a comparison with the topic does that.
	Compare(table *Table) []Finding
	// Accept returns the table's state once those findings have been dealt with. current may be nil.
	Accept(current TableState) TableState
	// IsOvertaken reports whether the stream, in changing a table's state, has shown more than the description knows.
	IsOvertaken(requested, current TableState) bool
}
