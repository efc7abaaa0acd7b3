// Package sourcetest states as tests what a source must achieve together with the pipeline. Every adapter runs them,
// through Run. It also has the parts that they are made of, for other tests of the pipeline.
package sourcetest

import (
	"strconv"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/source/memory"
)

// The tables of a Database. Each has the integer key "id" and the text column "v", and is empty at first.
const (
	Orders = "orders"
	Users  = "users"
)

// Database is one under test. Its methods end the test if they fail.
type Database interface {
	// Provision makes all that a connector of the two tables needs on the database. It returns the part of the
	// connector's configuration that says what to read, with a route for each table that lacks only its topic.
	Provision(spec connectors.Spec) pipeline.Config
	// Commit makes some changes in one transaction.
	Commit(changes ...Change)
	// CommitSilently makes changes to one table that leave no events, in a way that the adapter is meant to notice.
	CommitSilently(changes ...Change)
	Truncate(table string)
	// AddColumn adds a text column without a default. Later changes give it the same value as "v".
	AddColumn(table, column string)
	Drop(table string)
	// LoseLog makes what has been committed unreadable for the connector, which is not running.
	LoseLog()
}

// Change inserts or updates a row, or if Value is empty, deletes one that exists.
type Change struct {
	Table string
	ID    int
	Value string
}

// Memory is the Database of package memory.
type Memory struct {
	DB *memory.Database
}

// NewMemory returns one with the two tables.
func NewMemory() Memory { return Memory{memory.New(Orders, Users)} }

// Provision implements Database.
func (m Memory) Provision(spec connectors.Spec) pipeline.Config {
	config := pipeline.Config{Adapter: m.DB}
	config.Resolved.Spec = spec
	for i, name := range []string{Orders, Users} {
		id := connectors.TableID(strconv.Itoa(i + 1))
		route := connectors.Route{ID: id, Table: connectors.TableName{Schema: "public", Name: name}}
		config.Resolved.Routes = append(config.Resolved.Routes, route)
	}
	return config
}

// Commit implements Database.
func (m Memory) Commit(changes ...Change) {
	m.DB.Commit(func(tx *memory.Tx) { Apply(tx, changes) })
}

// Apply makes changes in a transaction of package memory.
func Apply(tx *memory.Tx, changes []Change) {
	for _, c := range changes {
		if c.Value == "" {
			tx.Delete(c.Table, c.ID)
		} else {
			tx.Put(c.Table, c.ID, c.Value)
		}
	}
}

// CommitSilently implements Database.
func (m Memory) CommitSilently(changes ...Change) {
	m.DB.Commit(func(tx *memory.Tx) { tx.Silently(changes[0].Table, func() { Apply(tx, changes) }) })
}

// Truncate implements Database.
func (m Memory) Truncate(table string) { m.DB.Commit(func(tx *memory.Tx) { tx.Truncate(table) }) }

// AddColumn implements Database.
func (m Memory) AddColumn(table, column string) {
	m.DB.Commit(func(tx *memory.Tx) { tx.AddColumn(table, column) })
}

// Drop implements Database.
func (m Memory) Drop(table string) { m.DB.Commit(func(tx *memory.Tx) { tx.Drop(table) }) }

// LoseLog implements Database.
func (m Memory) LoseLog() { m.DB.LoseLog() }
