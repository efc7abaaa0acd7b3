package standalone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/source/adapters"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/tenants"
)

func (r *runner) engineConfig() pipeline.Config {
	config := pipeline.Config{
		Adapter: adapters.For(r.Spec.Source), Source: r.Spec.Source, Registry: r.Spec.Format.Registry, Dial: dial, Slot: r.slot(), Publication: cmp.Or(r.Spec.Source.Publication, r.ledger.ID.ObjectName()),
		Resolved: r.ledger.Layout, Epoch: r.ledger.Epoch, MaxRecordBytes: r.MaxRecordBytes, BufferBytes: pipeline.DefaultBufferBytes, Log: r.Log,
	}
	r.target.configure(&config)
	return config
}

func (r *runner) preflight(ctx context.Context, routes []connectors.Route, running, strict bool) (pgdb.Findings, error) {
	found, err := pgdb.Preflight(ctx, r.Spec, dial, pgdb.PreflightOptions{
		Room: math.MaxInt64, Slot: r.slot(), Running: running, TakesOver: r.takesOver(), Routes: routes, Strict: strict, Saved: r.ledger.Layout.Spec,
	})
	if err == nil {
		found.Existing, err = r.target.adoptable(ctx, r.Spec.Source)
	}
	return found, err
}

func (r *runner) slot() string { return r.Spec.Source.SlotName(r.ledger.ID, r.ledger.Epoch) }

func (r *runner) takesOver() bool {
	return r.Spec.Source.Slot != "" && r.ledger.Epoch == 0 && r.ledger.Stage != ready
}

// lay returns the layout for the tables that were found, or an error that lists the failed checks.
func (r *runner) lay(found pgdb.Findings, routes []connectors.Route, strict bool) (connectors.ResolvedSpec, error) {
	layout, failed := r.tryLayout(found, routes, strict)
	if len(failed) > 0 {
		return layout, fmt.Errorf("the preflight has failed:%s", failed.Lines())
	}
	return layout, nil
}

// tryLayout returns the layout for the tables that were found, and the checks that fail.
func (r *runner) tryLayout(found pgdb.Findings, routes []connectors.Route, strict bool) (connectors.ResolvedSpec, connectors.Checks) {
	router := pgdb.Router{Naming: connectors.Naming{Spec: r.Spec.Redacted()}, Routes: routes, Strict: strict, Existing: found.Existing}
	layout := connectors.ResolvedSpec{Revision: r.ledger.Layout.Revision, Naming: router.Naming, MetadataTopics: map[connectors.MetadataKind]string{}, SignalTable: found.SignalTable}
	layout.Routes = router.Route(found.Tables, &found.Checks)
	r.ledger.checkKeptRules(found.Tables, layout.Routes, &found.Checks)
	layout.RoutedTopics = router.Outlets(r.ledger.Layout.RoutedTopics, layout.Routes, &found.Checks)
	for _, side := range r.Spec.MetadataKinds() {
		layout.MetadataTopics[side] = side.Topic(router.Prefix(), func(name string) bool { return hasLike(layout, name) })
	}
	return layout, found.Checks.Failed()
}

// hasLike reports whether a layout has a topic that Kafka cannot tell from one of that name.
func hasLike(layout connectors.ResolvedSpec, name string) bool {
	return slices.ContainsFunc(layout.Topics(), func(topic string) bool { return connectors.CollisionKey(topic) == connectors.CollisionKey(name) })
}

func (r *runner) warn(ctx context.Context, checks connectors.Checks) {
	for _, check := range checks {
		if check.Status == connectors.Warn {
			r.Log.WarnContext(ctx, "preflight", "finding", connectors.Checks{check}.String())
		}
	}
}

// provision makes all that an epoch needs. Every step can be repeated.
func (r *runner) provision(ctx context.Context) error {
	routes := pgdb.ByName(r.ledger.Layout.Routes, r.ledger.Tables)
	found, err := r.preflight(ctx, routes, false, true)
	if err != nil {
		return err
	}
	r.warn(ctx, found.Checks)
	layout, err := r.lay(found, routes, false)
	if err != nil {
		return err
	}
	if err := r.clear(ctx); err != nil {
		return err
	}
	layout.Revision++
	r.ledger.ID = cmp.Or(r.ledger.ID, connectors.ID(secret.NewID()))
	r.ledger.Database = layout.Spec.Source.URL
	r.ledger.setLayout(layout)
	if err := r.makeTopics(ctx, layout, nil); err != nil {
		return err
	}
	config := r.engineConfig()
	if err := r.patiently(ctx, func() error {
		if r.Spec.Source.Publication == "" {
			if err := r.db.EnsurePublication(ctx, config.Publication, layout); err != nil {
				return err
			}
		}
		if !r.takesOver() {
			if err := r.db.EnsureSlot(ctx, config.Slot, func(reason string) { r.Log.InfoContext(ctx, "waiting", "reason", reason) }); err != nil {
				return err
			}
		}
		return pipeline.Initialize(ctx, config, tenants.Written{})
	}); err != nil {
		return err
	}
	r.Log.InfoContext(ctx, "provisioned", "slot", config.Slot, "publication", config.Publication, "tables", len(layout.Routes))
	r.ledger.Stage, r.ledger.Tables, r.ledger.Slot = ready, nil, config.Slot
	return r.save(ctx)
}

// makeTopics saves the ledger. A topic among standing is never made again: it was deleted, which is a gap.
func (r *runner) makeTopics(ctx context.Context, layout connectors.ResolvedSpec, standing []string) error {
	missing, err := r.target.missing(ctx, layout)
	if err != nil {
		return err
	}
	var names []string
	for _, name := range layout.Topics() {
		if slices.Contains(missing, name) && !slices.Contains(standing, name) {
			names, r.ledger.Made = append(names, name), append(r.ledger.Made, name)
		} else if !slices.Contains(missing, name) && slices.Contains(r.ledger.Made, name) && r.ledger.MaxRecordBytes != r.MaxRecordBytes {
			names = append(names, name)
		}
	}
	r.ledger.Made = slices.Compact(slices.Sorted(slices.Values(r.ledger.Made)))
	if err := r.save(ctx); err != nil {
		return err
	}
	r.ledger.MaxRecordBytes = r.MaxRecordBytes
	return r.target.ensure(ctx, layout, names)
}

// patiently repeats work for as long as it fails in a way that clears by itself.
func (r *runner) patiently(ctx context.Context, work func() error) error {
	for {
		err := work()
		if halt, ok := errors.AsType[*connectors.StatusError](err); !ok || halt.State != connectors.Retrying {
			return err
		}
		r.Log.WarnContext(ctx, "waiting", "reason", err)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(2 * time.Second):
		}
	}
}
