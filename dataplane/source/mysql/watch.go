package mysql

import (
	"bytes"
	"hash/crc32"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/binlog"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/preflight"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/rows"
)

// watchedTable is a table whose row events matter.
type watchedTable struct {
	// index is its place in the watchList, which never changes.
	index int
	id    event.TableID
	name  connectors.TableName
	// number stands for it in a record's id.
	number uint32
	// isCaptured says that it has a topic. isSent says that its changes go to the pipeline, as the signal table's do too.
	isCaptured, isSent bool
	// descendants are the captured tables that its changes can cascade to.
	descendants []descendant

	// tableMap is the body of its last table map. layout is what that describes, or nil if that is yet to be read.
	tableMap []byte
	layout   *layout
	// basis is the state that the layout was made from.
	basis source.TableState

	// changes counts those of the transaction under way, and repeats is how many of them were sent by an earlier stream.
	changes, repeats int64
}

// descendant is a captured table, with the changes of one ancestor that cascade to it.
type descendant struct {
	table *watchedTable
	by    mydb.Ancestor
}

const (
	// maxNumbers bounds those that are remembered. A server gives a table a new one whenever it opens the table again.
	maxNumbers = 1 << 16
	// maxTableMapBytes is far more than the names and labels of any real table take.
	maxTableMapBytes = 1 << 20
)

// watchList has the captured tables, the signal table, and every table whose changes can cascade to a captured one.
type watchList struct {
	connector   *connector
	ignoresCase bool

	all      []*watchedTable
	captured []*watchedTable
	// byName is by keyOf. byNumber is by the number that the binlog's last table map has given a table.
	byName   map[string]*watchedTable
	byNumber map[uint64]*watchedTable
	key      []byte
	// refreshedAt is the connector's count of descriptions as of the last refresh.
	refreshedAt int
}

func newWatchList(c *connector, tables []*source.Table) *watchList {
	l := &watchList{
		connector:   c,
		ignoresCase: c.db.Server().IgnoresCase,
		byName:      map[string]*watchedTable{},
		byNumber:    map[uint64]*watchedTable{},
		refreshedAt: -1,
	}
	for _, table := range tables {
		watched := l.watch(nameOf(table.ID))
		watched.isCaptured = true
		watched.isSent = true
		l.captured = append(l.captured, watched)
	}
	if c.config.SignalTable != "" {
		l.watch(nameOf(c.config.SignalTable)).isSent = true
	}
	return l
}

func (l *watchList) keyOf(schema, name []byte) []byte {
	l.key = append(append(append(l.key[:0], schema...), 0), name...)
	if l.ignoresCase {
		return bytes.ToLower(l.key)
	}
	return l.key
}

// find returns nil for a table that is not watched.
func (l *watchList) find(name connectors.TableName) *watchedTable {
	return l.byName[string(l.keyOf([]byte(name.Schema), []byte(name.Name)))]
}

func (l *watchList) watch(name connectors.TableName) *watchedTable {
	if watched := l.find(name); watched != nil {
		return watched
	}
	id := preflight.TableID(name)
	watched := &watchedTable{index: len(l.all), id: id, name: name, number: crc32.ChecksumIEEE([]byte(id))}
	l.all = append(l.all, watched)
	l.byName[string(l.keyOf([]byte(name.Schema), []byte(name.Name)))] = watched
	return watched
}

// refresh takes in what polls of the catalog have found. It is called between two transactions.
func (l *watchList) refresh(checkpoint source.Checkpoint) {
	if len(l.byNumber) > maxNumbers/2 {
		clear(l.byNumber)
	}
	if l.refreshedAt == l.connector.described {
		return
	}
	l.refreshedAt = l.connector.described
	for _, watched := range l.all {
		watched.descendants = nil
	}
	for _, watched := range l.captured {
		state := checkpoint.Table(watched.id).State
		if state != watched.basis {
			watched.layout = nil
		}
		described, isDescribed := state.(*tableState)
		if !isDescribed {
			continue
		}
		for _, ancestor := range described.Ancestors {
			parent := l.watch(ancestor.Table)
			parent.descendants = append(parent.descendants, descendant{table: watched, by: ancestor})
		}
	}
}

// noteMap takes a table map, and returns its table if that is watched.
func (l *watchList) noteMap(body []byte) (*watchedTable, error) {
	number, schema, name, err := rows.TableName(body)
	if err != nil {
		return nil, err
	}
	watched := l.byName[string(l.keyOf(schema, name))]
	switch {
	case watched == nil:
		delete(l.byNumber, number)
	case len(body) > maxTableMapBytes || len(l.byNumber) > maxNumbers:
		return nil, binlog.ErrMalformed
	default:
		l.byNumber[number] = watched
	}
	return watched, nil
}

// useMap takes the table map of the row events that follow.
func (w *watchedTable) useMap(body []byte) {
	// The table's number and flags come first, and say nothing of its columns.
	const describedFrom = 8
	if len(w.tableMap) < describedFrom || !bytes.Equal(body[describedFrom:], w.tableMap[describedFrom:]) {
		w.tableMap = append(w.tableMap[:0], body...)
		w.layout = nil
	}
}
