package controlplane

import (
	"cmp"
	"context"
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

// Commands asks a connector to do something once: take a snapshot, drain, purge and so on.
// Each method returns as soon as the request is stored, and the connector's status shows its progress.
type Commands struct {
	store     *store.Store
	keyring   *secret.Keyring
	queue     commandQueue
	preflight *preflight
	signals   signaller
}

// Snapshot has a snapshot of tables taken beside the stream. If the connector has a gap or has finished, a request
// for all its tables begins a new epoch instead.
func (s *Commands) Snapshot(
	ctx context.Context, caller Caller, path Path, request connectors.SnapshotRequest,
) (connectors.Connector, error) {
	t, c, err := findConnector(ctx, s.store, caller, Change, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	command, err := request.Command(c.Tables, c.Spec.Syntax())
	if err != nil {
		return connectors.Connector{}, err
	}
	hasNoPosition := c.Phase() == store.PhaseGap || c.Phase() == store.PhaseFinished
	if hasNoPosition && request.IsWhole() {
		const attach = false
		return s.beginEpoch(ctx, caller, t, c, attach)
	}
	command.ID = secret.NewID()
	return s.send(ctx, caller, t, c, queuedCommand{
		command:     command,
		tablesField: "tables",
		entry:       caller.entry(t.About(c.Name), tenants.CopyRequested, "Asked for a copy%s.", ofTables(command)),
	})
}

// Signal passes one of Debezium's signals to a connector, as if it had been written to its signal table.
func (s *Commands) Signal(
	ctx context.Context, caller Caller, path Path, signal connectors.Signal,
) (connectors.Connector, error) {
	t, c, err := findConnector(ctx, s.store, caller, Change, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	signal.ID = cmp.Or(signal.ID, secret.NewID())
	command, err := signal.Command(c.Spec.Syntax())
	if err != nil {
		return connectors.Connector{}, err
	}
	entry := caller.entry(t.About(c.Name), tenants.SignalSent,
		"Sent the signal %q: %s%s.", command.ID, command.Type, ofTables(command))
	return s.send(ctx, caller, t, c, queuedCommand{command: command, tablesField: "data.data-collections", entry: entry})
}

// Accept has a connector keep topics as they are, without the snapshot that they need.
// It also releases the held columns of the tables that the request lists.
func (s *Commands) Accept(
	ctx context.Context, caller Caller, path Path, request connectors.AcceptRequest,
) (connectors.Connector, error) {
	t, c, err := findConnector(ctx, s.store, caller, Change, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	command := connectors.Command{ID: secret.NewID(), Type: connectors.Accept, Tables: request.Tables}
	entry := caller.entry(t.About(c.Name), tenants.TableAccepted, "Accepted the present state%s.", ofTables(command))
	return s.send(ctx, caller, t, c, queuedCommand{command: command, tablesField: "tables", entry: entry})
}

// Drain has a connector deliver all that its source has, and drop its slot. It is paused once that is done.
func (s *Commands) Drain(
	ctx context.Context, caller Caller, path Path, request connectors.DrainRequest,
) (connectors.Connector, error) {
	t, c, err := findConnector(ctx, s.store, caller, Change, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	message := "Asked for the connector to be drained."
	switch {
	case c.Spec.Snapshot.Mode == connectors.SnapshotOnly:
		return connectors.Connector{}, refuse(Conflict,
			"Since snapshot.mode is only, the connector has no stream to drain. Just change source.url.")
	case request.Cancel:
		message = "Called off any drain."
	case c.Desired == store.Paused:
		return connectors.Connector{}, refuse(Conflict, "The connector is paused. Resume it, and then drain it.")
	case c.Finished:
		return describeConnector(ctx, s.store, caller, t, c)
	}
	return s.send(ctx, caller, t, c, queuedCommand{
		command: connectors.Command{ID: secret.NewID(), Type: connectors.Drain, DrainRequest: request},
		entry:   caller.entry(t.About(c.Name), tenants.ConnectorDrained, "%s", message),
	})
}

// Attach has a drained connector go on from the server that source.url leads to now.
// A table that has changed since the drain then needs a snapshot.
func (s *Commands) Attach(ctx context.Context, caller Caller, path Path) (connectors.Connector, error) {
	t, c, err := findConnector(ctx, s.store, caller, Change, path)
	if err != nil {
		return connectors.Connector{}, err
	}
	if !c.Finished || c.Spec.Snapshot.Mode == connectors.SnapshotOnly {
		return connectors.Connector{}, refuse(Conflict, "The connector is not drained. "+
			"Drain it on the old server first; without that, only a request for a snapshot starts it again.")
	}
	const attach = true
	return s.beginEpoch(ctx, caller, t, c, attach)
}

// send queues a command, and returns the connector as the API shows it.
func (s *Commands) send(
	ctx context.Context, caller Caller, t store.Tenant, c store.Connector, queued queuedCommand,
) (connectors.Connector, error) {
	c, err := s.queue.add(ctx, t, c, queued)
	if err != nil {
		return connectors.Connector{}, err
	}
	return describeConnector(ctx, s.store, caller, t, c)
}

// beginEpoch has a connector provisioned again, with a new slot, if it passes the preflight. The new epoch begins with
// a snapshot of every table, or if attach is set, with a comparison against the drain's checksums.
func (s *Commands) beginEpoch(
	ctx context.Context, caller Caller, t store.Tenant, c store.Connector, attach bool,
) (connectors.Connector, error) {
	held, err := readInventory(ctx, s.store.Queries, t)
	if err != nil {
		return connectors.Connector{}, err
	}
	spec, err := openSpec(c, s.keyring)
	if err != nil {
		return connectors.Connector{}, err
	}
	spec, options := held.NewEpochPreflight(c, spec, attach)
	found, err := s.preflight.run(ctx, caller, t, spec, options)
	if err != nil {
		return connectors.Connector{}, err
	}

	save := func(q *store.Queries, held placement.Inventory, locked store.Connector) (err error) {
		if locked.Epoch != c.Epoch || !locked.Spec.Equal(c.Spec) {
			return refuse(Conflict, "Another request has changed the connector meanwhile. Read its status.")
		}
		c, err = held.BeginEpoch(ctx, q, locked, found, attach)
		if err != nil {
			return fmt.Errorf("begin epoch: %w", err)
		}
		subject := t.About(c.Name)
		if attach {
			return caller.record(ctx, q, subject, tenants.ConnectorAttached, "Attached the connector to its source.")
		}
		return caller.record(ctx, q, subject, tenants.CopyRequested, "Asked for a new copy of every table.")
	}
	if err := withConnectorLock(ctx, s.store, c, save); err != nil {
		return connectors.Connector{}, err
	}
	s.signals.connectorChanged(ctx, c)
	return describeConnector(ctx, s.store, caller, t, c)
}
