package postgres

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

// catalog is the source.Catalog.
type catalog struct {
	connector *connector
	// republishAfter gives, by table, when a poll may next try to publish it again. Only polls use it, one at a time.
	republishAfter map[event.TableID]time.Time
	// reopenedFor has, by table, the leaves that it had when the stream was last opened again for their sake.
	// Only the stream's goroutine uses it.
	reopenedFor map[event.TableID][]pgdb.Leaf
}

func newCatalog(c *connector) *catalog {
	return &catalog{
		connector:      c,
		republishAfter: map[event.TableID]time.Time{},
		reopenedFor:    map[event.TableID][]pgdb.Leaf{},
	}
}

// Describe implements source.Catalog.
func (c *catalog) Describe(ctx context.Context, request source.CatalogRequest) (source.CatalogReading, error) {
	db := c.connector.db
	before, err := pgdb.ReadVisibility(ctx, db.Catalog())
	if err != nil {
		return source.CatalogReading{}, err
	}
	reading := source.CatalogReading{Began: replication.Position(before.Position)}
	reading.Tables, err = c.describeTables(ctx, request)
	if err != nil {
		return source.CatalogReading{}, err
	}
	if request.Poll {
		if err := c.findUnfit(ctx, request, reading.Tables); err != nil {
			return source.CatalogReading{}, fmt.Errorf("find unfit tables: %w", err)
		}
		reading.Unrouted, err = c.findUnrouted(ctx, request.Tables)
		if err != nil {
			return source.CatalogReading{}, fmt.Errorf("find new tables: %w", err)
		}
	}
	after, err := pgdb.ReadVisibility(ctx, db.Catalog())
	if err != nil {
		return source.CatalogReading{}, err
	}
	reading.Position = replication.Position(after.Position)
	reading.Effects = effects{
		catalog:   c,
		requested: request.Tables,
		described: reading.Tables,
		horizon:   before.Horizon,
		after:     after,
	}
	return reading, nil
}

func (c *catalog) describeTables(
	ctx context.Context, request source.CatalogRequest,
) (map[event.TableID]source.Description, error) {
	db, publication := c.connector.db, c.connector.publication
	// The server leaves out the metadata of each table whose fingerprint is the one that we know.
	known := map[uint32]string{}
	for _, t := range request.Tables {
		last := tableStateOf(t.State)
		if request.Afresh[t.ID] || len(last.FirstWriters) > 0 {
			last.Metadata.Fingerprint = ""
		}
		known[pgdb.OID(t.ID)] = last.Metadata.Fingerprint
	}
	changed, err := db.ChangedMetadata(ctx, publication, known)
	if err != nil {
		return nil, err
	}
	captures, err := db.Captures(ctx, publication, oidsOf(request.Tables))
	if err != nil {
		return nil, err
	}

	descriptions, describer := make(map[event.TableID]source.Description, len(captures)), replication.NewDescriber(db)
	for _, t := range request.Tables {
		capture, exists := captures[pgdb.OID(t.ID)]
		if !exists {
			continue
		}
		description := source.Description{
			Name:     capture.Name,
			Identity: capture.Key,
			Capture:  source.Capture{ID: capture.Entry, Revision: capture.Revision},
		}
		if metadata := changed[capture.OID]; metadata.Fingerprint != "" {
			now := &details{capture: capture, metadata: metadata, probes: map[uint32]pgdb.Probe{}}
			if err := c.complete(ctx, &description, now, tableStateOf(t.State), stateOf(request.State), describer); err != nil {
				return nil, fmt.Errorf("describe %s: %w", capture.Name, err)
			}
		}
		descriptions[t.ID] = description
	}
	return descriptions, nil
}

// complete adds to a description what is given only for a table that has changed since its last state.
func (c *catalog) complete(
	ctx context.Context, d *source.Description, now *details, last tableState, read state, describer replication.Describer,
) (err error) {
	if last.Metadata.Fingerprint != "" {
		if err := c.addBackfills(ctx, now, last); err != nil {
			return err
		}
		d.Locked, err = c.probeLeaves(ctx, now, last, read.Horizon)
		if err != nil {
			return err
		}
	}
	d.Details = now
	for _, a := range now.metadata.Columns {
		d.AllColumns = append(d.AllColumns, source.Column{ID: a.ID, Name: a.Name})
	}
	d.Shape, err = describer.Describe(ctx, now.capture, now.metadata.Columns)
	return err
}

// addBackfills completes the columns that a table has gained with a constant.
// The metadata lacks the constants, since it is stored and they may be hidden.
func (c *catalog) addBackfills(ctx context.Context, now *details, last tableState) error {
	isNewAndFilled := func(a pgdb.Attribute) bool {
		_, known := findAttribute(last.Metadata.Columns, a.ID)
		return a.Filled && !known
	}
	columns := now.metadata.Columns
	if !slices.ContainsFunc(columns, isNewAndFilled) {
		return nil
	}
	attributes, err := pgdb.Attributes(ctx, c.connector.db.Catalog(), c.connector.publication, now.capture.OID)
	if err != nil {
		return err
	}
	for i, column := range columns {
		if a, _ := findAttribute(attributes, column.ID); isNewAndFilled(column) && a.Type == column.Type {
			columns[i].Backfill = a.Backfill
			columns[i].Modifier = a.Modifier
		}
	}
	return nil
}

// probeLeaves looks into the leaves that are new or have a new file. It stops at one that is locked.
func (c *catalog) probeLeaves(
	ctx context.Context, now *details, last tableState, horizon uint32,
) (locked bool, err error) {
	for _, leaf := range now.metadata.Leaves {
		if old, _ := findLeaf(last.Metadata, leaf.OID); old.File == leaf.File {
			continue
		}
		probe, err := c.connector.db.ProbeLeaf(ctx, now.capture.OID, leaf.OID, horizon)
		if err != nil {
			return false, err
		}
		now.probes[leaf.OID] = probe
		if probe == pgdb.Locked {
			return true, nil
		}
	}
	return false, nil
}

// findUnrouted takes all of the connector's tables.
func (c *catalog) findUnrouted(ctx context.Context, tables []*source.Table) (string, error) {
	config := &c.connector.config
	entries := config.Spec.Tables
	if config.Spec.SignalTable != "" {
		entries = append(slices.Clip(entries), connectors.TableEntry{Name: config.Spec.SignalTable})
	}
	routed := append(oidsOf(tables), pgdb.OID(config.SignalTable))
	return c.connector.db.Unrouted(ctx, entries, config.Spec.ExcludeTables, routed)
}

// HasChangedSilently implements source.Catalog.
func (c *catalog) HasChangedSilently(
	ctx context.Context, read source.State, table *source.Table,
) (changed bool, asOf event.Position, err error) {
	reading, err := c.Describe(ctx, source.CatalogRequest{State: read, Tables: []*source.Table{table}})
	if err != nil {
		return false, event.Position{}, err
	}
	now, was := reading.Tables[table.ID], table.Capture
	isRevised := was.Revision != "" && now.Capture.Revision != was.Revision
	if now.Locked || now.Capture.ID != was.ID || isRevised {
		return true, reading.Began, nil
	}
	described, isDescribed := now.Details.(*details)
	if !isDescribed {
		return false, reading.Began, nil
	}

	// A new column leaves the others' values alone, unless there is a finding on the table's file too.
	known, last := *described, tableStateOf(table.State)
	known.metadata.Columns = slices.DeleteFunc(slices.Clone(known.metadata.Columns), func(a pgdb.Attribute) bool {
		_, isKnown := findAttribute(last.Metadata.Columns, a.ID)
		return !isKnown
	})
	return len(known.Compare(table)) > 0, reading.Began, nil
}

// EstimateRows implements source.Catalog.
func (c *catalog) EstimateRows(ctx context.Context, tables []*source.Table) (map[event.TableID]int64, error) {
	byOID, err := c.connector.db.EstimateRows(ctx, oidsOf(tables))
	if err != nil {
		return nil, err
	}
	estimates := make(map[event.TableID]int64, len(byOID))
	for oid, rows := range byOID {
		estimates[pgdb.TableID(oid)] = rows
	}
	return estimates, nil
}

// effects is the source.CatalogEffects of one reading.
type effects struct {
	catalog   *catalog
	requested []*source.Table
	described map[event.TableID]source.Description
	// horizon is from before the reading, and after is the visibility of a snapshot that followed it.
	horizon uint32
	after   pgdb.Visibility
}

// NeedsNewStream is for PostgreSQL 14, whose walsender goes on treating a table as it did before that was attached or
// detached. After a new stream has been opened, the next poll finds whatever the old one has left out.
func (e effects) NeedsNewStream() (needed bool) {
	if e.catalog.connector.server.Version >= 15 {
		return false
	}
	same := func(a, b pgdb.Leaf) bool { return a.OID == b.OID && a.Attached == b.Attached }
	for _, t := range e.requested {
		now, isDescribed := e.described[t.ID].Details.(*details)
		known, wasReopened := e.catalog.reopenedFor[t.ID]
		if !wasReopened {
			known = tableStateOf(t.State).Metadata.Leaves
		}
		if isDescribed && !slices.EqualFunc(now.metadata.Leaves, known, same) {
			e.catalog.reopenedFor[t.ID] = now.metadata.Leaves
			needed = true
		}
	}
	return needed
}

func (e effects) AfterPoll(current source.State, complete bool) source.State {
	e.catalog.connector.visibility = e.after
	next := stateOf(current)
	next.forgetSeen(e.after)
	if complete {
		next.Horizon = e.horizon
	}
	return &next
}

func (e effects) AfterReconfiguration(current source.State, at event.Position) source.State {
	next := stateOf(current)
	next.ReconfiguredAt = replication.LSN(at)
	if next.Horizon == 0 {
		next.Horizon = e.horizon
	}
	// A transaction that was passed over may count now, and the last one may no longer. So neither can test the replay.
	if next.Last.Split == nil {
		next.Last = delivered{}
	}
	return &next
}
