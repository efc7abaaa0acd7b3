// Package mysql is the adapter for MySQL and MariaDB. It reads the binlog as a replica does, by GTID, and keeps nothing
// on the server.
//
// A change passes through two stages: the stream collects a transaction's events until it is sure that they are
// committed, and the delivery decodes them. The binlog names each row's columns and has every statement that alters
// a table, so no history of schemas is kept. A table is known by its name, and tableState numbers its columns.
//
// Package mydb has the connections and the queries of the catalog. Packages binlog, rows, column, statement and gtid
// read what the server sends, filter applies a row filter, and preflight has the checks before a connector is made.
package mysql

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"

	"github.com/google/uuid"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// Adapter is the source.Adapter of MySQL and MariaDB.
type Adapter struct{}

// ParsePosition implements source.Codec.
func (Adapter) ParsePosition(text string) (event.Position, error) {
	if text == noTransactions {
		return positionOf(gtid.Set{}), nil
	}
	set, err := gtid.Parse(text)
	if err != nil {
		return event.Position{}, fmt.Errorf("parse GTIDs: %w", err)
	}
	return positionOf(set), nil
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
func (Adapter) Open(config source.Config) (source.Source, error) {
	db, err := mydb.Open(config.Connection, config.Dial)
	if err != nil {
		return nil, err
	}
	db.MeterLargeMessages(config.ReserveMessage)
	c := &connector{config: config, db: db}
	return &database{connector: c, log: &log{connector: c}}, nil
}

// connector is what all parts of the adapter know of one connector, for one attempt.
type connector struct {
	config source.Config
	db     *mydb.DB
	hints  hints
	// described counts the times that tables' states may have been replaced from the catalog.
	// Only the stream's goroutine uses it.
	described int
}

// replica returns the name under which the connector reads the binlog. It is the same for every worker, so the server
// ends the stream of one that has been replaced.
func (c *connector) replica() mydb.Replica {
	digest := sha256.Sum256([]byte("headgate\x00" + c.config.ID))
	name := mydb.Replica{ServerID: c.db.Address().ServerID, UUID: uuid.UUID(digest[:16])}
	if name.ServerID == 0 {
		// People number their servers from 1, so the ids from 2^30 to 2^31 are seldom taken.
		name.ServerID = 1<<30 | binary.BigEndian.Uint32(digest[16:])>>2
	}
	return name
}

// database is the source.Source.
type database struct {
	connector *connector
	log       *log
}

func (d *database) Log() source.Log { return d.log }

func (d *database) Catalog() source.Catalog { return catalog{d.connector} }

func (d *database) Reader() source.Reader { return reader{d.connector} }

func (d *database) Snapshotter() source.Snapshotter { return reader{d.connector} }

func (d *database) Dialect() source.Dialect { return dialect{d.connector.db} }

func (d *database) Close() { d.connector.db.Close() }

// nameOf is the reverse of preflight.TableID.
func nameOf(id event.TableID) connectors.TableName {
	var spelling connectors.Syntax // The zero Syntax is that of a TableName's String.
	pattern, _ := spelling.ParsePattern(string(id))
	name, _ := pattern.Exact()
	return name
}
