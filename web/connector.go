package web

import (
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
)

func showConnector(r *request) error {
	c, err := r.service.Connectors.Get(r.ctx, r.caller, r.connectorPath())
	if err != nil {
		return err
	}
	history, err := r.service.Connectors.History(r.ctx, r.caller, r.connectorPath())
	if err != nil {
		return err
	}
	verifications, err := r.service.Verifications.List(r.ctx, r.caller, r.connectorPath())
	if err != nil {
		return err
	}
	return r.render(connectorPage(r, c, history, verifications))
}

// chosenTables reads a tableSelect. It returns nil if no single table is chosen.
func chosenTables(r *request) []string {
	if table := r.text("table"); table != "" {
		return []string{table}
	}
	return nil
}

func attach(r *request) error {
	c, err := r.service.Commands.Attach(r.ctx, r.caller, r.connectorPath())
	if err != nil {
		return err
	}
	return r.done(here, "Attaching %s.", c.Name)
}

func pause(r *request) error {
	c, err := r.service.Connectors.Pause(r.ctx, r.caller, r.connectorPath())
	if err != nil {
		return err
	}
	return r.done(here, "Pausing %s.", c.Name)
}

func resume(r *request) error {
	c, err := r.service.Connectors.Resume(r.ctx, r.caller, r.connectorPath())
	if err != nil {
		return err
	}
	return r.done(here, "Resuming %s.", c.Name)
}

func requestSnapshot(r *request) error {
	snapshot := connectors.SnapshotRequest{Tables: chosenTables(r)}
	// A request without tables means only those that need a snapshot, if any do, and a dropped table counts as one.
	if snapshot.Tables == nil && r.checked("all") {
		snapshot.Tables = []string{connectors.EveryTable}
	}
	_, err := r.service.Commands.Snapshot(r.ctx, r.caller, r.connectorPath(), snapshot)
	if err != nil {
		return err
	}
	return r.done(here, "Requested a snapshot.")
}

func accept(r *request) error {
	accepted := connectors.AcceptRequest{Tables: chosenTables(r)}
	_, err := r.service.Commands.Accept(r.ctx, r.caller, r.connectorPath(), accepted)
	if err != nil {
		return err
	}
	return r.done(here, "Accepted.")
}

func purge(r *request) error {
	purged := connectors.PurgeRequest{Tables: chosenTables(r)}
	_, err := r.service.Commands.Purge(r.ctx, r.caller, r.connectorPath(), purged)
	if err != nil {
		return err
	}
	return r.done(here, "Requested a purge.")
}

func signalSnapshot(r *request) error {
	signal := connectors.Signal{Type: connectors.SignalType(r.text("type"))}
	_, err := r.service.Commands.Signal(r.ctx, r.caller, r.connectorPath(), signal)
	if err != nil {
		return err
	}
	return r.done(here, "Sent to the connector.")
}

func verify(r *request) error {
	wanted := connectors.VerificationRequest{Tables: chosenTables(r), Repair: r.checked("repair")}
	verification, err := r.service.Verifications.Start(r.ctx, r.caller, r.connectorPath(), wanted)
	if err != nil {
		return err
	}
	return r.redirect(r.connectorLink("verifications", verification.ID))
}

func showVerification(r *request) error {
	verification, err := r.service.Verifications.Get(r.ctx, r.caller, r.connectorPath(), r.pathValue("id"))
	if err != nil {
		return err
	}
	return r.render(verificationPage(r, verification))
}

func deleteConnector(r *request) error {
	deletion := controlplane.Deletion{
		Topics:        r.checked("topics"),
		AbandonSource: r.checked("abandon"),
		IfMatch:       readPrecondition(r),
	}
	c, err := r.service.Connectors.Delete(r.ctx, r.caller, r.connectorPath(), deletion)
	if controlplane.Stale.Is(err) {
		return conflict("This connector", nil)
	}
	if err != nil {
		return err
	}
	return r.done(r.link(), "Deleting %s.", c.Name)
}
