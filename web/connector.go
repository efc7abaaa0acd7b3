package web

import (
	"cmp"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

func showConnector(v *visit) error {
	c, err := v.service.Connector(v.ctx, v.caller, v.connectorPath())
	if err != nil {
		return err
	}
	history, historyErr := v.service.History(v.ctx, v.caller, v.connectorPath())
	verifications, verificationsErr := v.service.Verifications(v.ctx, v.caller, v.connectorPath())
	if err := cmp.Or(historyErr, verificationsErr); err != nil {
		return err
	}
	return v.render(connectorPage(v, c, history, verifications))
}

// outlook is a connector's state in plain words, with what a person should do about it.
type outlook struct{ title, text, next string }

func outlookOf(c connectors.Connector, owner tenants.Tenant) outlook {
	status := c.Status
	switch reason := status.Reason; status.State {
	case connectors.Provisioning:
		return outlook{"Setting up", cmp.Or(reason, "Headgate is making the topics, the publication and the replication slot."), "This usually takes a few seconds."}
	case connectors.Snapshotting:
		return outlook{"Copying rows", cmp.Or(reason, "The rows that the tables hold are being copied to Kafka."), "Changes made meanwhile follow by themselves."}
	case connectors.Streaming:
		return outlook{"Streaming", cmp.Or(reason, "Every committed change goes to Kafka, exactly once."), ""}
	case connectors.Paused:
		if c.Snapshot.Mode == connectors.SnapshotOnly || status.Drained {
			return outlook{"Not running", reason, ""}
		}
		return outlook{"Paused", "Nothing is delivered, and the database keeps every change meanwhile.", "Resume it before its slot's budget runs out."}
	case connectors.Throttled:
		return outlook{either(owner.State == tenants.Suspended, "Suspended", "Held at a limit"), reason, ""}
	case connectors.Retrying:
		return outlook{"Trying again", reason, "This should clear by itself."}
	case connectors.Blocked:
		return outlook{"Needs your help", reason, "Once that is mended, it goes on by itself with nothing lost."}
	case connectors.NeedsCopy:
		return outlook{"Needs a new copy", reason, "Until then, the topics may differ from the tables."}
	default:
		return outlook{"Deleting", cmp.Or(reason, "Headgate is dropping the slot and the publication."), ""}
	}
}

func needsCopy(status connectors.Status) bool {
	return status.State == connectors.NeedsCopy || slices.ContainsFunc(status.Topics, func(t connectors.Topic) bool { return t.State == connectors.NeedsCopy })
}

// notableFirst puts the tables that need a copy first, and then those that are being copied.
func notableFirst(topics []connectors.Topic) []connectors.Topic {
	rank := map[connectors.State]int{connectors.NeedsCopy: -2, connectors.Snapshotting: -1}
	return slices.SortedStableFunc(slices.Values(topics), func(a, b connectors.Topic) int { return cmp.Compare(rank[a.State], rank[b.State]) })
}

// chosenTables reads a tableSelect. Nil stands for all.
func (v *visit) chosenTables() []string {
	if table := v.text("table"); table != "" {
		return []string{table}
	}
	return nil
}

func attach(v *visit) error {
	c, err := v.service.Attach(v.ctx, v.caller, v.connectorPath())
	return v.done(err, here, "Attaching %s.", c.Name)
}

func pause(v *visit) error {
	c, err := v.service.Pause(v.ctx, v.caller, v.connectorPath())
	return v.done(err, here, "Pausing %s.", c.Name)
}

func resume(v *visit) error {
	c, err := v.service.Resume(v.ctx, v.caller, v.connectorPath())
	return v.done(err, here, "Resuming %s.", c.Name)
}

func recopy(v *visit) error {
	_, err := v.service.Snapshot(v.ctx, v.caller, v.connectorPath(), connectors.SnapshotRequest{Tables: v.chosenTables()})
	return v.done(err, here, "Asked for a copy.")
}

func steerCopy(v *visit) error {
	_, err := v.service.Signal(v.ctx, v.caller, v.connectorPath(), connectors.Signal{Type: connectors.SignalType(v.text("type"))})
	return v.done(err, here, "Sent to the connector.")
}

func verify(v *visit) error {
	begun, err := v.service.Verify(v.ctx, v.caller, v.connectorPath(), connectors.VerificationRequest{Tables: v.chosenTables(), Repair: v.checked("repair")})
	if err != nil {
		return err
	}
	return v.goTo(v.atConnector("verifications", begun.ID))
}

func showVerification(v *visit) error {
	verification, err := v.service.Verification(v.ctx, v.caller, v.connectorPath(), v.r.PathValue("id"))
	if err != nil {
		return err
	}
	return v.render(verificationPage(v, verification))
}

func deleteConnector(v *visit) error {
	c, err := v.service.DeleteConnector(v.ctx, v.caller, v.connectorPath(), controlplane.Deletion{Topics: v.checked("topics"), AbandonSource: v.checked("abandon")})
	return v.done(err, v.at(), "Deleting %s.", c.Name)
}
