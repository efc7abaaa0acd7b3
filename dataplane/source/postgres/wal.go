package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/connection"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

// checkTimeout bounds a look at the server or the slot that the pipeline does not bound itself.
const checkTimeout = 25 * time.Second

var errRestored = connectors.Gap(
	"The source's history differs from what was delivered: it was restored from a backup or a disk snapshot.")

// wal is the source.Log: the server's write-ahead log, as the connector's slot keeps it and its publication filters it.
type wal struct {
	connector *connector
	catalog   *catalog
}

// Start implements source.Log. It takes the slot's position, so a slot that is replaced before any worker has read it
// is a gap like any other.
func (w *wal) Start(ctx context.Context) (source.Offset, error) {
	c := w.connector
	server, err := c.db.Identify(ctx)
	if err != nil {
		return source.Offset{}, err
	}
	slot, err := c.db.Slot(ctx, c.slot)
	if err != nil {
		return source.Offset{}, err
	}
	if !slot.Ready {
		return source.Offset{}, connectors.Retry("The slot %s is not there yet.", c.slot)
	}
	options, err := c.db.PublicationOptions(ctx, c.publication)
	if err != nil {
		return source.Offset{}, err
	}
	return source.Offset{
		Position: replication.Position(slot.Confirmed),
		State:    &state{SystemID: server.SystemID, Timeline: server.Timeline, Publication: options},
	}, nil
}

// Resume implements source.Log. If the publication's options have been set, it may have been narrowed for a while.
func (w *wal) Resume(ctx context.Context, from source.Offset) (lapsed source.State, err error) {
	c := w.connector
	if err := c.db.EndSnapshots(ctx, c.slot); err != nil {
		return nil, err
	}
	if c.config.Spec.OnGap != connectors.Repair {
		return nil, nil
	}
	next := stateOf(from.State)
	options, err := c.db.PublicationOptions(ctx, c.publication)
	if err != nil || options == "" || options == next.Publication {
		return nil, err
	}

	// Another server's publication, or a restored one, differs too.
	checking, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if err := w.CheckPosition(checking, from); err != nil {
		return nil, err
	}
	// Our own is made anew by the request that heals a gap. An owner's tables wait until the owner has mended it.
	if c.ownsPublication {
		narrowed, err := c.db.IsNarrowed(ctx, c.publication)
		if err != nil {
			return nil, err
		}
		if narrowed {
			return nil, w.publicationGap()
		}
	}
	next.Publication = options
	return &next, nil
}

// CheckPosition implements source.Log.
func (w *wal) CheckPosition(ctx context.Context, from source.Offset) error {
	server, err := w.connector.db.Identify(ctx)
	if err != nil {
		return err
	}
	if err := w.accept(server, from); err != nil {
		return err
	}
	_, err = w.checkSlot(ctx, from)
	return err
}

// accept refuses a server whose history lacks what was delivered, or is not the one that the attempt began with.
func (w *wal) accept(server pgdb.Server, from source.Offset) error {
	c := w.connector
	read, delivered := stateOf(from.State), replication.LSN(from.Position)
	// A standby's stream follows it to a new timeline untold. But its slot is on no other server, and the replay tests
	// its history.
	forkedEarlier := server.Timeline != read.Timeline && server.Forks[read.Timeline] < delivered && !c.db.ReadsStandby()
	switch {
	case server.SystemID != read.SystemID:
		return connectors.Gap("source.url now leads to another PostgreSQL server (system id %.20s, not %s).",
			server.SystemID, read.SystemID)
	case c.server.Timeline != 0 && server.Timeline != c.server.Timeline:
		return connection.ErrFailedOver
	case server.Timeline < read.Timeline && c.db.HasSeveralServers():
		return connectors.Retry("Only a former primary answers, on timeline %d. "+
			"If that is to be the source again, name it alone in source.url.", server.Timeline)
	case forkedEarlier:
		return connectors.Gap("The source failed over or was restored, to timeline %d, "+
			"which lacks some of what was delivered.", server.Timeline)
	case server.Flushed < delivered && server.Recovering:
		return connectors.Retry("The standby has yet to replay all that was delivered.")
	case server.Flushed < delivered:
		return errRestored
	}
	c.server = server
	return nil
}

// checkSlot returns the slot's position, or a gap if the slot no longer holds all that follows an offset.
func (w *wal) checkSlot(ctx context.Context, from source.Offset) (pglogrepl.LSN, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	name := w.connector.slot
	slot, err := w.connector.db.Slot(ctx, name)
	switch {
	case err != nil:
		return 0, err
	case !slot.Exists || slot.Lost:
		return 0, connectors.SlotReading{Gone: !slot.Exists, Lost: slot.Lost}.Gap(name)
	case !slot.Ready || slot.Confirmed > replication.LSN(from.Position):
		return 0, connectors.Gap(
			"The slot %s is ahead of what was delivered: it was made anew, advanced, or read by someone else.", name)
	}
	return slot.Confirmed, nil
}

// CheckCapture implements source.Log.
func (w *wal) CheckCapture(ctx context.Context, read source.State) error {
	c := w.connector
	options, err := c.db.PublicationOptions(ctx, c.publication)
	switch {
	case err != nil || options == stateOf(read).Publication:
		return err
	case options != "" && c.config.Spec.OnGap == connectors.Repair:
		// The next attempt's Resume deals with it.
		return connectors.Retry("The publication %q was altered, so its tables are about to be checked.", c.publication)
	default:
		return w.publicationGap()
	}
}

func (w *wal) publicationGap() error {
	return connectors.Gap("The publication %q may not have sent all changes: "+
		"it was dropped, or its options, name or owner were set.", w.connector.publication)
}

// Measure implements source.Log.
func (w *wal) Measure(ctx context.Context) (source.Backlog, error) {
	c := w.connector
	if err := c.db.CheckFailover(ctx); err != nil {
		return source.Backlog{}, err
	}
	reading, err := c.db.ReadSlot(ctx, c.slot)
	if err != nil {
		return source.Backlog{}, err
	}
	end := readableEnd(pglogrepl.LSN(reading.Confirmed + uint64(reading.LagBytes)))
	return source.Backlog{Reading: reading, End: replication.Position(end)}, nil
}

// readableEnd takes the end of the WAL that has been written out, and returns how far a stream can get.
// An open transaction's WAL is written out in whole pages, and the stream stops before a record that this cuts.
func readableEnd(written pglogrepl.LSN) pglogrepl.LSN {
	const page, cutRecord = 8 << 10, 32 << 10
	if written%page != 0 {
		return written
	}
	return written - min(written, cutRecord)
}

// Inspect implements source.Log.
func (w *wal) Inspect(ctx context.Context) error {
	c := w.connector
	if err := c.db.RefuseSynchronous(ctx); err != nil {
		return err
	}
	if err := c.db.RequireStandbys(ctx, c.slot); err != nil {
		return err
	}
	if !c.ownsPublication {
		return nil
	}
	// This fails while a table is locked, and is then tried again next time. A poll of the catalog tells of the table.
	if _, err := c.db.ProtectWrites(ctx, c.publication); err != nil && ctx.Err() == nil {
		c.config.Log.WarnContext(ctx, "publication not checked for tables whose writes it breaks", "error", err)
	}
	return nil
}

// Tidy implements source.Log. Only a running stream can tell the slot that a former primary has kept from the real one.
func (w *wal) Tidy(ctx context.Context) {
	w.connector.db.DropFromFormerPrimaries(ctx, w.connector.slot)
}

// Open implements source.Log.
func (w *wal) Open(ctx context.Context, request source.StreamRequest) (source.Stream, error) {
	c := w.connector
	accept := func(server pgdb.Server) error { return w.accept(server, request.From) }
	opened, err := c.tables.OpenStream(ctx, c.config.Spec.Messages, accept)
	if err != nil {
		return nil, err
	}
	// Only now that we hold the slot does its position stand still.
	slot, err := w.checkSlot(ctx, request.From)
	if err != nil {
		opened.Close()
		return nil, fmt.Errorf("check slot: %w", err)
	}
	return &stream{connector: c, catalog: w.catalog, opened: opened, request: request, slot: slot}, nil
}
