package memory

import (
	"encoding/json"
	"strconv"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// position is how many entries of the log precede it.
type position int

func (p position) Covers(other event.NativePosition) bool { return p >= other.(position) }

func (p position) String() string { return strconv.Itoa(int(p)) }

func positionAt(entries int) event.Position { return event.PositionAt(position(entries)) }

func entriesBefore(p event.Position) int {
	entries, _ := p.Native().(position)
	return int(entries)
}

// state is the source.State.
type state struct {
	// Streamed is how many entries have been sent, at least in part.
	Streamed int `json:"streamed"`
	// Split is how many changes have been sent of the transaction that follows the checkpoint's position.
	Split int `json:"split,omitempty"`
}

func (s state) SentUpTo(position event.Position) event.Position { return position }

// tableState is the source.TableState.
type tableState struct {
	Columns  int `json:"columns"`
	Rewrites int `json:"rewrites"`
}

func (s tableState) Fingerprint() string {
	return strconv.Itoa(s.Columns) + " " + strconv.Itoa(s.Rewrites)
}

func (tableState) IsPartlyCaptured() bool { return false }

// ParsePosition implements source.Codec.
func (*Database) ParsePosition(text string) (event.Position, error) {
	entries, err := strconv.Atoi(text)
	return positionAt(entries), err
}

// ParseState implements source.Codec.
func (*Database) ParseState(text []byte) (source.State, error) {
	var parsed state
	err := json.Unmarshal(text, &parsed)
	return parsed, err
}

// ParseTableState implements source.Codec.
func (*Database) ParseTableState(text []byte) (source.TableState, error) {
	var parsed tableState
	err := json.Unmarshal(text, &parsed)
	return parsed, err
}

// Open implements source.Opener. A database is its own adapter.
func (d *Database) Open(config source.Config) (source.Source, error) {
	return connection{db: d, signalTable: config.SignalTable}, nil
}

// connection is the source.Source.
type connection struct {
	db          *Database
	signalTable event.TableID
}

func (c connection) Log() source.Log { return log(c) }

func (c connection) Catalog() source.Catalog { return catalog{c.db} }

func (c connection) Reader() source.Reader { return reader{c.db} }

func (c connection) Snapshotter() source.Snapshotter {
	if c.db.WithoutSnapshots {
		return nil
	}
	return reader{c.db}
}

func (connection) Dialect() source.Dialect { return Dialect{} }

func (connection) Close() {}
