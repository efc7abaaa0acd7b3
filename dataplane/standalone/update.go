package standalone

import (
	"context"
	"log/slog"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

var errSlotGone = connectors.Gap(
	"The database does not have the connector's slot: it was dropped, or source.url now leads elsewhere.")

// update brings a provisioned connector to the spec that this run was given. No pipeline runs yet.
func (r *runner) update(ctx context.Context) error {
	before := r.state.Resolved
	if err := r.options.Spec.ValidateChange(before.Spec); err != nil {
		return err
	}
	if r.options.Spec.Redacted().Equal(before.Spec) {
		return r.resume(ctx)
	}
	found, err := r.preflight(ctx, source.PreflightOptions{Routes: before.Routes, Running: true, Strict: true})
	if err != nil {
		return err
	}
	if found.Reached && !found.HasSlot {
		return errSlotGone
	}
	r.logWarnings(ctx, found.Checks)
	next, err := r.resolve(found, provision.Router{Routes: before.Routes, Strict: true})
	if err != nil {
		return err
	}
	r.state.Database = next.Spec.Source.URL
	return r.apply(ctx, next)
}

// resume readies a connector whose spec is unchanged. That must start whatever has happened to its tables since, so
// failed checks do not stop it. The pipeline reports on such tables.
func (r *runner) resume(ctx context.Context) error {
	next, changed, err := r.discover(ctx)
	if err != nil {
		return err
	}
	resized := r.state.MaxRecordBytes != r.options.MaxRecordBytes
	// Applying also publishes again a table that was taken out of the publication, which a new snapshot needs.
	if changed || resized || r.options.Recopy {
		return r.apply(ctx, next)
	}
	return nil
}

// discover returns the resolved spec with the tables that have come to match the spec, and whether it differs from
// the one in force.
func (r *runner) discover(ctx context.Context) (next connectors.ResolvedSpec, changed bool, err error) {
	before := r.state.Resolved
	found, err := r.preflight(ctx, source.PreflightOptions{Routes: before.Routes, Running: true})
	if err != nil {
		return before, false, err
	}
	if err := provision.RequireReached(found); err != nil {
		return before, false, err
	}
	if !found.HasSlot {
		return before, false, errSlotGone
	}
	discovered := provision.Discovery{
		Spec:          r.options.Spec,
		Routes:        before.Routes,
		SignalTable:   before.SignalTable,
		ForgetDropped: r.options.Recopy,
		Statuses:      r.state.Tables,
		Failures: func(candidate source.Findings, routes []connectors.Route) connectors.Checks {
			_, failed := r.tryResolve(candidate, provision.Router{Routes: routes})
			return failed
		},
	}.Run(found)
	for _, table := range discovered.Findings.Skipped {
		logSkipped(ctx, r.log, table)
	}
	if !discovered.Changed {
		return before, false, nil
	}
	next, err = r.resolve(discovered.Findings, provision.Router{Routes: discovered.Routes})
	if err != nil {
		return before, false, err
	}
	return next, true, nil
}

func logSkipped(ctx context.Context, log *slog.Logger, table connectors.SkippedTable) {
	log.WarnContext(ctx, "table left out", "table", table.Table, "reason", table.Reason)
}

// withRoutedTopics returns the resolved spec with the topics that records have asked for, and with a refusal of
// those that cannot be made.
func (r *runner) withRoutedTopics(ctx context.Context, wanted []string) (connectors.ResolvedSpec, error) {
	existing, err := r.target.adoptable(ctx, r.options.Spec.Source)
	if err != nil {
		return connectors.ResolvedSpec{}, err
	}
	next := r.state.Resolved
	admit := func(topic connectors.RoutedTopic) provision.Admission {
		if provision.Collides(topic.Topic, next.Topics()) {
			return provision.NameTaken
		}
		next.RoutedTopics = append(slices.Clip(next.RoutedTopics), topic)
		return provision.Admitted
	}
	router := provision.Router{Naming: next.Naming, Existing: existing}
	refusal := router.AddRoutedTopics(wanted, next.TopicRefusal, admit)
	next.TopicRefusal = refusal
	return next, nil
}

// apply puts a resolved spec in force while no pipeline runs. The topics come first: if Kafka refuses one, the
// database still sends every table of the spec in force, and going back to that loses nothing.
func (r *runner) apply(ctx context.Context, next connectors.ResolvedSpec) error {
	if err := r.makeTopics(ctx, next, r.state.Resolved.Topics()); err != nil {
		return err
	}
	next, err := r.updateSource(ctx, next)
	if err != nil {
		return err
	}
	return r.saveResolved(ctx, next)
}

// applyWhileStreaming is apply for what a running pipeline has found: new tables or routed topics. Here the database
// comes first. It can keep us waiting for as long as the application has a transaction open, and the stream must go
// on meanwhile. But recording a topic fences the pipeline, so stop is called before that.
func (r *runner) applyWhileStreaming(ctx context.Context, next connectors.ResolvedSpec, stop func()) error {
	next, err := r.updateSource(ctx, next)
	if err != nil {
		return err
	}
	stop()
	if err := r.makeTopics(ctx, next, r.state.Resolved.Topics()); err != nil {
		return err
	}
	return r.saveResolved(ctx, next)
}

// updateSource readies the database for the next resolved spec, and returns that without the new tables it refuses.
func (r *runner) updateSource(ctx context.Context, next connectors.ResolvedSpec) (connectors.ResolvedSpec, error) {
	tables := &wantedTables{resolved: next, log: r.log}
	steps := r.sourceSteps(ctx, tables)
	if err := r.retrying(ctx, func() error { return steps.Update(ctx, r.state.Resolved) }); err != nil {
		return connectors.ResolvedSpec{}, err
	}
	return tables.resolved, nil
}

func (r *runner) saveResolved(ctx context.Context, next connectors.ResolvedSpec) error {
	next.Revision++
	r.state.setResolved(next)
	return r.save(ctx)
}

// wantedTables is the provision.TableRecord of a run. It need not last, since each run works it out from the spec.
type wantedTables struct {
	resolved connectors.ResolvedSpec
	log      *slog.Logger
}

func (w *wantedTables) Wanted(context.Context) (connectors.ResolvedSpec, error) {
	return w.resolved, nil
}

func (w *wantedTables) LeaveOut(ctx context.Context, refused connectors.Route, reason string) error {
	logSkipped(ctx, w.log, connectors.SkippedTable{Table: refused.Table.String(), Reason: reason})
	w.resolved.Routes = slices.DeleteFunc(slices.Clone(w.resolved.Routes), func(route connectors.Route) bool {
		return route.ID == refused.ID
	})
	return nil
}
