package controlplane

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/adapters"
	"github.com/headgate-cdc/headgate/internal/lib/egress"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

// preflight checks specs against their sources on a tenant's behalf. Every connection that it makes goes through
// the address guard, and counts against the tenant's rate.
type preflight struct {
	store    *store.Store
	broker   *broker.Admin
	guard    egress.Guard
	throttle *throttle
	log      *slog.Logger
}

// checkedSpec is a spec as it would be saved, with what the preflight found.
type checkedSpec struct {
	spec connectors.Spec
	// held is the tenant's connectors and topics at the time of the preflight.
	held  placement.Inventory
	found source.Findings
	// rulesRestored says that spec has column or row rules which the request lacked, and which its tables must keep.
	rulesRestored bool
}

// run runs the preflight once. A check that fails is among the findings, and is no error.
func (p *preflight) run(
	ctx context.Context, caller Caller, t store.Tenant, spec connectors.Spec, options source.PreflightOptions,
) (source.Findings, error) {
	adoptable := func(ctx context.Context, src connectors.Source) (map[string]connectors.ExistingTopic, error) {
		topics, err := p.broker.Adoptable(ctx, src, t.Namespace().HoldsTopic)
		return topics, kafkaUnavailable(ctx, p.log, err)
	}
	checks := provision.Preflight{
		Adapter:      adapters.For(spec.Source),
		Dial:         p.guard.With(t.Networks).DialContext,
		WithoutSizes: p.broker.Lacks(broker.Sizes),
		Adoptable:    adoptable,
	}
	var found source.Findings
	err := p.throttle.dial(ctx, caller, t.ID, func() (err error) {
		found, err = checks.Run(ctx, spec, options)
		return err
	})
	return found, err
}

// runForNew runs the preflight once, for a connector that does not exist yet.
func (p *preflight) runForNew(
	ctx context.Context, caller Caller, t store.Tenant, spec connectors.Spec,
) (checkedSpec, error) {
	held, err := readInventory(ctx, p.store.Queries, t)
	if err != nil {
		return checkedSpec{}, err
	}
	options := source.PreflightOptions{Room: held.Room(), TakesOver: spec.Source.TakesOver()}
	found, err := p.run(ctx, caller, t, spec, options)
	return checkedSpec{spec: spec, held: held, found: found}, err
}

// runForChange runs the preflight once, for a spec that is to replace a connector's.
func (p *preflight) runForChange(
	ctx context.Context, caller Caller, t store.Tenant, c store.Connector, spec connectors.Spec,
) (checkedSpec, error) {
	held, err := readInventory(ctx, p.store.Queries, t)
	if err != nil {
		return checkedSpec{}, err
	}
	found, err := p.run(ctx, caller, t, spec, source.PreflightOptions{
		Room:      held.Room(),
		Slot:      c.SlotName(),
		Running:   true,
		TakesOver: c.TakesOver() && c.Desired == store.Paused,
		Routes:    store.Routes(held.TopicsOf(c.ID)),
		Strict:    true,
		Excluded:  c.Excluded,
		Saved:     c.Spec,
	})
	if err != nil {
		return checkedSpec{}, err
	}
	movesAway := found.Reached && !found.HasSlot && !spec.Source.SameDatabase(c.Spec.Source)
	if movesAway {
		// Nobody would ever drop a slot or a publication that stayed on the old database.
		hasObjects, err := p.store.HasSourceObjects(ctx, c.ID)
		if err != nil {
			return checkedSpec{}, fmt.Errorf("read source objects: %w", err)
		}
		if hasObjects || !c.Provisioned {
			found.Checks.Fail("connection",
				"To move to another database, delete the connector and make it again; it takes up its kept topics.",
				"The database at the new address does not have the connector's slot, %s.", c.SlotName())
		}
	}
	return checkedSpec{spec: spec, held: held, found: found}, nil
}

// checkNew completes and checks the spec of a connector that does not exist yet.
func (p *preflight) checkNew(
	ctx context.Context, caller Caller, t store.Tenant, spec connectors.Spec,
) (checkedSpec, error) {
	return completeAndCheck(unsavedConnector(t), spec, func(spec connectors.Spec) (checkedSpec, error) {
		return p.runForNew(ctx, caller, t, spec)
	})
}

// checkChange completes and checks a spec that is to replace a connector's.
func (p *preflight) checkChange(
	ctx context.Context, caller Caller, t store.Tenant, c store.Connector, spec connectors.Spec,
) (checkedSpec, error) {
	return completeAndCheck(c, spec, func(spec connectors.Spec) (checkedSpec, error) {
		return p.runForChange(ctx, caller, t, c, spec)
	})
}

// checkForPreview judges a spec's tables as saving it would, so that the same ones are skipped and the same rules hold.
// It ignores the storage limit. c may be an unsavedConnector.
func (p *preflight) checkForPreview(
	ctx context.Context, caller Caller, t store.Tenant, c store.Connector, spec connectors.Spec,
) (checkedSpec, error) {
	held, err := readInventory(ctx, p.store.Queries, t)
	if err != nil {
		return checkedSpec{}, err
	}
	options := source.PreflightOptions{
		Room:     math.MaxInt64,
		Running:  c.ID != "",
		Routes:   store.Routes(held.TopicsOf(c.ID)),
		Strict:   true,
		Excluded: c.Excluded,
		Saved:    c.Spec,
	}
	return completeAndCheck(c, spec, func(spec connectors.Spec) (checkedSpec, error) {
		found, err := p.run(ctx, caller, t, spec, options)
		return checkedSpec{spec: spec, held: held, found: found}, err
	})
}

// unsavedConnector stands for a connector that does not exist yet. Its ID is empty.
func unsavedConnector(t store.Tenant) store.Connector {
	return store.Connector{Namespace: t.Namespace()}
}

// completeAndCheck runs a preflight, and runs it again if the findings show that the spec must be completed:
// a table has been renamed, or the spec lacks rules that its tables were last sent with and must keep.
func completeAndCheck(
	c store.Connector, spec connectors.Spec, run func(connectors.Spec) (checkedSpec, error),
) (checkedSpec, error) {
	checked, err := run(spec)
	if err != nil {
		return checkedSpec{}, err
	}
	topics := checked.held.TopicsOf(c.ID)
	renamed := c.WithPresentTableNames(spec, topics, checked.found.Has)
	if !renamed.Equal(spec) {
		return completeAndCheck(c, renamed, run)
	}

	completed, notes := checked.place(c).KeepRules(spec, c.ShownSpec(topics))
	if completed.Equal(spec) {
		return checked, nil
	}
	if err := completed.Validate(); err != nil {
		return checkedSpec{}, err
	}
	checked, err = run(completed)
	if err != nil {
		return checkedSpec{}, err
	}
	checked.rulesRestored = len(notes) > 0
	// A refusal lists only the checks that failed. Those may be about the added rules, so it must list the notes too.
	if len(checked.found.Checks.Failed()) > 0 {
		for i := range notes {
			notes[i].Status = connectors.Fail
		}
	}
	checked.found.Checks = append(notes, checked.found.Checks...)
	return checked, nil
}

// place assigns the spec's tables to topics within the tenant's limits. Both the check of a spec and its saving call
// it, so that they cannot disagree. c may be an unsavedConnector.
func (s checkedSpec) place(c store.Connector) placement.Placement {
	router := provision.Router{
		Naming: connectors.Naming{Namespace: c.Namespace, Spec: s.spec},
		Routes: store.Routes(s.held.TopicsOf(c.ID)),
		Strict: true,
	}
	return s.held.Place(c.ID, router, s.found)
}

// savePlacement places the tables again, within the inventory that was read under the tenant's lock, and stores the
// result. It returns a [*PreflightError] if any check has failed.
func (s checkedSpec) savePlacement(
	ctx context.Context, q *store.Queries, held placement.Inventory, c store.Connector,
) (placement.Placement, error) {
	s.spec = s.spec.Redacted()
	s.held = held
	placed := s.place(c)
	if err := placed.Save(ctx, q); err != nil {
		return placed, fmt.Errorf("save topics: %w", err)
	}
	if err := q.SetExcluded(ctx, c.ID, s.found.Excluded); err != nil {
		return placed, fmt.Errorf("save exclusions: %w", err)
	}
	return placed, nil
}

// rulesNote returns what the activity says about the tables' rules, with a space before each sentence.
// It quotes no rule, since a row filter can hold row data.
func (s checkedSpec) rulesNote(placed placement.Placement) string {
	var note string
	if s.rulesRestored {
		note = " Some tables keep rules that the request lacked, and the spec now has them."
	}
	if tables := placed.Tightened(); len(tables) > 0 {
		note += fmt.Sprintf(" Older records of %.500s still show what is now hidden, until they are purged.",
			strings.Join(tables, ", "))
	}
	return note
}
