// Package source declares what Headgate needs of a database. It imports no driver: each kind of database has an
// adapter in a folder below, and package adapters lists them.
//
// The pipeline owns buffering, commits, quotas, snapshots, healing, commands and status. An adapter owns its protocol,
// its positions, its values, its catalog, and its own part of the checkpoint. Package sourcetest states as tests what
// the two must achieve together.
//
// An error that a tenant can act on is, or wraps, a connectors.StatusError; the text of any other is withheld from the
// tenant. One made by connectors.Gap says that changes may have been lost, and stops the connector.
package source

import (
	"log/slog"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
)

// Adapter is one kind of database.
type Adapter interface {
	Provisioner
	Opener
}

// Opener is the part of an Adapter that the pipeline uses.
type Opener interface {
	Codec
	// Open prepares to read one connector's database. It does no I/O.
	Open(config Config) (Source, error)
}

// Codec reads back what an adapter has had stored in a checkpoint.
type Codec interface {
	// ParsePosition is the reverse of event.Position's String. It is never given "".
	ParsePosition(text string) (event.Position, error)
	ParseState(json []byte) (State, error)
	ParseTableState(json []byte) (TableState, error)
}

// Config describes one connector to its adapter.
type Config struct {
	// Connection is the spec's source, with its secrets. Spec is the whole spec, without them.
	Connection connectors.Source
	Spec       connectors.Spec
	// Dial must make every connection, since it holds the address guard.
	Dial DialFunc
	// ID and Epoch name what the connector keeps on the source, as for Provisioner's Objects.
	ID    connectors.ID
	Epoch int64
	// SignalTable is streamed like the captured tables, but has no topic. It is empty if there is none.
	SignalTable    event.TableID
	MaxRecordBytes int
	// ReserveMessage takes memory for one very large message from the source. It returns nil if there is no room.
	ReserveMessage func(bytes int) (release func())
	Log            *slog.Logger
}

// Source is one connector's database, for the length of one attempt to stream it.
type Source interface {
	Log() Log
	Catalog() Catalog
	Reader() Reader
	// Snapshotter returns nil if the database cannot say exactly where in its log a snapshot stands. Every snapshot
	// is then incremental, so every table needs a key, and the connector cannot be drained.
	Snapshotter() Snapshotter
	Dialect() Dialect
	Close()
}

// Dialect has the words and forms that are particular to a kind of database. It does no I/O.
type Dialect interface {
	format.Source
	// Explain returns a whole sentence that tells a tenant of a problem with a table.
	Explain(problem Problem, table connectors.TableName) string
	// KeepsText reports whether every value has the same text after its column's type has changed from one to another.
	KeepsText(oldType, newType string) bool
}

// Problem is something that the pipeline finds, and whose causes only the adapter can name.
type Problem int

// The problems.
const (
	// NeverCaptured means that the source does not log the changes of a table that is being added.
	NeverCaptured Problem = iota
	// NoLongerCaptured means that it has stopped logging them.
	NoLongerCaptured
	// Recaptured means that the table's Capture has another ID.
	Recaptured
	// CaptureRevised means that the table's Capture has another Revision.
	CaptureRevised
	// CaptureLapsed means that Log.Resume has put every table in doubt.
	CaptureLapsed
	// KeyNotLogged means that an update or a delete has come without its row's key.
	KeyNotLogged
)
