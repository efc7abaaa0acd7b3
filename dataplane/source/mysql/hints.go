package mysql

import (
	"fmt"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
)

// hints is what the stream and the views tell the polls of the catalog, so that those read only what may have changed.
// It lasts for one attempt, whose first poll reads everything. It is safe for concurrent use.
type hints struct {
	mu sync.Mutex
	// checked has the tables whose states a poll has found right.
	checked map[event.TableID]bool
	// backfills has the constants that columns were added with. They may be hidden, so they are not stored.
	backfills map[columnOfTable]string

	// statements counts those that may have changed the list of tables, and listedAt is that count plus one as of
	// the last listing.
	statements, listedAt int
	// unrouted has the tables that the spec selects and the connector lacks, and revision counts the statements that
	// have concerned any of them.
	unrouted []connectors.TableName
	revision int
}

type columnOfTable struct {
	table  event.TableID
	column int16
}

func (h *hints) isChecked(table event.TableID) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.checked[table]
}

func (h *hints) setChecked(table event.TableID, isChecked bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.checked == nil {
		h.checked = map[event.TableID]bool{}
	}
	h.checked[table] = isChecked
}

func (h *hints) backfill(table event.TableID, column int16) (literal string, isKnown bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	literal, isKnown = h.backfills[columnOfTable{table, column}]
	return literal, isKnown
}

// setBackfill takes nil for a column that has no constant, or no longer.
func (h *hints) setBackfill(table event.TableID, column int16, literal *string) {
	const maxBackfills, maxBytes = 4096, 4 << 10
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.backfills == nil {
		h.backfills = map[columnOfTable]string{}
	}
	delete(h.backfills, columnOfTable{table, column})
	if literal != nil && len(*literal) <= maxBytes && len(h.backfills) < maxBackfills {
		h.backfills[columnOfTable{table, column}] = *literal
	}
}

// noteStatement takes the tables that a statement other than a write has concerned, if any.
func (h *hints) noteStatement(tables []connectors.TableName) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.statements++
	if slices.ContainsFunc(tables, func(name connectors.TableName) bool { return slices.Contains(h.unrouted, name) }) {
		h.revision++
	}
}

// needsListing reports whether the tables must be listed again. The caller gives the count to setUnrouted.
func (h *hints) needsListing() (count int, needed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.statements, h.listedAt != h.statements+1
}

func (h *hints) setUnrouted(count int, tables []connectors.TableName) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.listedAt = count + 1
	h.unrouted = tables
}

// unroutedFingerprint is source.CatalogReading's Unrouted.
func (h *hints) unroutedFingerprint() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.unrouted) == 0 {
		return ""
	}
	return fmt.Sprint(crc32.ChecksumIEEE(fmt.Append(nil, h.unrouted, h.revision)))
}
