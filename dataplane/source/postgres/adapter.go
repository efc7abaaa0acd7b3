// Package postgres is the adapter for PostgreSQL. It reads a logical replication slot with the pgoutput plugin.
//
// A change passes through three stages before the pipeline has it: package replication decodes it, package toast
// completes it, and the replayFilter drops it if it has been delivered before. Package pgdb has the connections and
// the queries of the catalog, and package preflight the checks before a connector is made.
package postgres

import (
	"encoding/json"
	"fmt"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

// Adapter is PostgreSQL's source.Adapter.
type Adapter struct{}

// ParsePosition implements source.Codec.
func (Adapter) ParsePosition(text string) (event.Position, error) {
	lsn, err := pglogrepl.ParseLSN(text)
	if err != nil {
		return event.Position{}, fmt.Errorf("parse LSN: %w", err)
	}
	return replication.Position(lsn), nil
}

// ParseState implements source.Codec.
func (Adapter) ParseState(text []byte) (source.State, error) {
	parsed := &state{}
	return parsed, json.Unmarshal(text, parsed)
}

// ParseTableState implements source.Codec.
func (Adapter) ParseTableState(text []byte) (source.TableState, error) {
	parsed := &tableState{}
	return parsed, json.Unmarshal(text, parsed)
}

// Open implements source.Opener.
func (a Adapter) Open(config source.Config) (source.Source, error) {
	db, err := pgdb.Open(config.Connection, config.Dial)
	if err != nil {
		return nil, err
	}
	db.MeterLargeMessages(config.ReserveMessage)
	objects := a.Objects(config.Connection, config.ID, config.Epoch)
	slot, _ := source.ObjectOf(objects, source.SlotObject)
	publication, _ := source.ObjectOf(objects, source.PublicationObject)

	c := &connector{
		config:          config,
		db:              db,
		slot:            slot.Name,
		publication:     publication.Name,
		ownsPublication: publication.Ownership == source.Owned,
	}
	c.tables = replication.Reader{DB: db, Slot: c.slot, Publication: c.publication, MaxRecordBytes: config.MaxRecordBytes}
	catalog := newCatalog(c)
	return &database{connector: c, catalog: catalog, log: &wal{connector: c, catalog: catalog}}, nil
}

// connector is what all parts of the adapter know of one connector, for one attempt.
type connector struct {
	config            source.Config
	db                *pgdb.DB
	tables            replication.Reader
	slot, publication string
	// ownsPublication says that Headgate has made the publication, and so may alter it.
	ownsPublication bool

	// The rest belongs to the goroutine that opens and reads streams.

	// server is the one that was last accepted.
	server pgdb.Server
	// visibility is that of a recent snapshot. Any transaction that it sees is visible to all later ones.
	visibility pgdb.Visibility
}

// database is the source.Source.
type database struct {
	connector *connector
	log       *wal
	catalog   *catalog
}

func (d *database) Log() source.Log { return d.log }

func (d *database) Catalog() source.Catalog { return d.catalog }

func (d *database) Reader() source.Reader { return reader{d.connector} }

func (d *database) Snapshotter() source.Snapshotter { return reader{d.connector} }

func (d *database) Dialect() source.Dialect {
	return dialect{database: d.connector.db.Name(), publication: d.connector.publication}
}

func (d *database) Close() { d.connector.db.Close() }
