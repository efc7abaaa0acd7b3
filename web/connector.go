package web

import (
	"cmp"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
)

func showConnector(v *visit) error {
	c, err := v.service.Connectors.Get(v.ctx, v.caller, v.connectorPath())
	if err != nil {
		return err
	}
	history, historyErr := v.service.Connectors.History(v.ctx, v.caller, v.connectorPath())
	verifications, verificationsErr := v.service.Verifications.List(v.ctx, v.caller, v.connectorPath())
	if err := cmp.Or(historyErr, verificationsErr); err != nil {
		return err
	}
	return v.render(connectorPage(v, c, history, verifications))
}

// chosenTables reads a tableSelect. Nil stands for all.
func (v *visit) chosenTables() []string {
	if table := v.text("table"); table != "" {
		return []string{table}
	}
	return nil
}

func attach(v *visit) error {
	c, err := v.service.Commands.Attach(v.ctx, v.caller, v.connectorPath())
	return v.done(err, here, "Attaching %s.", c.Name)
}

func pause(v *visit) error {
	c, err := v.service.Connectors.Pause(v.ctx, v.caller, v.connectorPath())
	return v.done(err, here, "Pausing %s.", c.Name)
}

func resume(v *visit) error {
	c, err := v.service.Connectors.Resume(v.ctx, v.caller, v.connectorPath())
	return v.done(err, here, "Resuming %s.", c.Name)
}

func recopy(v *visit) error {
	request := connectors.SnapshotRequest{Tables: v.chosenTables()}
	if request.Tables == nil && v.checked("all") { // without any, a dropped table would narrow the request to itself
		request.Tables = []string{connectors.EveryTable}
	}
	_, err := v.service.Commands.Snapshot(v.ctx, v.caller, v.connectorPath(), request)
	return v.done(err, here, "Asked for a copy.")
}

func accept(v *visit) error {
	_, err := v.service.Commands.Accept(v.ctx, v.caller, v.connectorPath(), connectors.AcceptRequest{Tables: v.chosenTables()})
	return v.done(err, here, "Accepted.")
}

func purge(v *visit) error {
	_, err := v.service.Commands.Purge(v.ctx, v.caller, v.connectorPath(), connectors.PurgeRequest{Tables: v.chosenTables()})
	return v.done(err, here, "Asked for a purge.")
}

func steerCopy(v *visit) error {
	_, err := v.service.Commands.Signal(v.ctx, v.caller, v.connectorPath(), connectors.Signal{Type: connectors.SignalType(v.text("type"))})
	return v.done(err, here, "Sent to the connector.")
}

func verify(v *visit) error {
	begun, err := v.service.Verifications.Start(v.ctx, v.caller, v.connectorPath(), connectors.VerificationRequest{Tables: v.chosenTables(), Repair: v.checked("repair")})
	if err != nil {
		return err
	}
	return v.goTo(v.atConnector("verifications", begun.ID))
}

func showVerification(v *visit) error {
	verification, err := v.service.Verifications.Get(v.ctx, v.caller, v.connectorPath(), v.r.PathValue("id"))
	if err != nil {
		return err
	}
	return v.render(verificationPage(v, verification))
}

func deleteConnector(v *visit) error {
	deletion := controlplane.Deletion{Topics: v.checked("topics"), AbandonSource: v.checked("abandon"), IfMatch: v.precondition()}
	c, err := v.service.Connectors.Delete(v.ctx, v.caller, v.connectorPath(), deletion)
	if controlplane.Stale.Is(err) {
		return conflict("This connector", nil)
	}
	return v.done(err, v.at(), "Deleting %s.", c.Name)
}
