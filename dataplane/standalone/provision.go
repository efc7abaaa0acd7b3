package standalone

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/tenants"
)

// provision makes all that an epoch needs. Every step can be repeated.
func (r *runner) provision(ctx context.Context) error {
	routes := provision.RoutesByName(r.state.Resolved.Routes, r.state.Tables)
	found, err := r.preflight(ctx, source.PreflightOptions{Routes: routes, Strict: true})
	if err != nil {
		return err
	}
	r.logWarnings(ctx, found.Checks)
	resolved, err := r.resolve(found, provision.Router{Routes: routes})
	if err != nil {
		return err
	}
	if err := r.clearLastEpoch(ctx); err != nil {
		return err
	}
	if r.state.ID == "" {
		r.state.ID = connectors.ID(secret.NewID())
	}
	resolved.Revision++
	r.state.Database = resolved.Spec.Source.URL
	r.state.setResolved(resolved)
	if err := r.makeTopics(ctx, resolved, nil); err != nil {
		return err
	}
	if err := r.retrying(ctx, func() error { return r.prepareSource(ctx) }); err != nil {
		return err
	}

	r.log.InfoContext(ctx, "provisioned", append(r.objectNames(), "tables", len(resolved.Routes))...)
	if err := provision.RecordTakeovers(ctx, &r.state, r.objects()); err != nil {
		return err
	}
	r.state.Stage = ready
	r.state.Tables = nil
	return r.save(ctx)
}

// prepareSource makes what the database needs, and writes the first checkpoint.
func (r *runner) prepareSource(ctx context.Context) error {
	tables := &wantedTables{resolved: r.state.Resolved, log: r.log}
	if err := r.sourceSteps(ctx, tables).MakeAll(ctx); err != nil {
		return err
	}
	if len(tables.resolved.Routes) < len(r.state.Resolved.Routes) {
		r.state.setResolved(tables.resolved)
	}
	return r.initialize(ctx, r.pipelineConfig(), tenants.Written{})
}

// connector describes the present epoch.
func (r *runner) connector() provision.Connector {
	return provision.Connector{ID: r.state.ID, Epoch: r.state.Epoch, Spec: r.options.Spec, Adapter: r.adapter, Dial: dial}
}

// objects lists what the present epoch needs on the database.
func (r *runner) objects() []source.Object { return r.connector().Objects() }

// objectNames returns the objects as attributes for the log. There are none for a database that needs no objects.
func (r *runner) objectNames() (attributes []any) {
	for _, object := range r.objects() {
		attributes = append(attributes, slog.String(string(object.Kind), object.Name))
	}
	return attributes
}

func (r *runner) sourceSteps(ctx context.Context, tables provision.TableRecord) provision.SourceSteps {
	return provision.SourceSteps{
		Admin:   r.admin,
		Objects: r.objects(),
		Record:  &r.state,
		Tables:  tables,
		Waiting: func(reason string) { r.log.InfoContext(ctx, "waiting", "reason", reason) },
	}
}

func (r *runner) pipelineConfig() pipeline.Config {
	config := r.connector().PipelineConfig(r.state.Resolved)
	config.MaxRecordBytes = r.options.MaxRecordBytes
	config.Log = r.log
	r.target.configure(&config)
	return config
}

// preflight takes the options' Routes, Running and Strict, and fills in the rest.
func (r *runner) preflight(ctx context.Context, options source.PreflightOptions) (source.Findings, error) {
	slot, _ := source.ObjectOf(r.objects(), source.SlotObject)
	options.Room = math.MaxInt64
	options.Slot = slot.Name
	options.TakesOver = r.options.Spec.Source.TakesOver() && r.state.Epoch == 0 && r.state.Stage != ready
	options.Saved = r.state.Resolved.Spec
	options.Excluded = r.state.Excluded
	preflight := provision.Preflight{Adapter: r.adapter, Dial: dial, Adoptable: r.target.adoptable}
	found, err := preflight.Run(ctx, r.options.Spec, options)
	if err == nil && options.Strict && found.Checks.Report().OK {
		r.state.Excluded = found.Excluded // It is saved with the spec.
	}
	return found, err
}

// resolve is tryResolve with an error that lists the failed checks.
func (r *runner) resolve(found source.Findings, router provision.Router) (connectors.ResolvedSpec, error) {
	resolved, failed := r.tryResolve(found, router)
	if len(failed) > 0 {
		return connectors.ResolvedSpec{}, fmt.Errorf("the preflight has failed:%s", failed.Lines())
	}
	return resolved, nil
}

// tryResolve names the topics for the tables that were found, and returns the checks that fail.
// It takes the router's Routes and Strict, and fills in the rest.
func (r *runner) tryResolve(
	found source.Findings, router provision.Router,
) (connectors.ResolvedSpec, connectors.Checks) {
	router.Naming = connectors.Naming{Spec: r.options.Spec.Redacted()}
	router.Existing = found.Existing
	router.RoutedTopics = r.state.Resolved.RoutedTopics
	// The file can have another prefix by the time of a new epoch, and the metadata topics then go with it.
	router.MetadataTopics = maps.Clone(r.state.Resolved.MetadataTopics)
	maps.DeleteFunc(router.MetadataTopics, func(_ connectors.MetadataKind, name string) bool {
		return !strings.HasPrefix(name, router.Naming.Prefix())
	})
	metadataTopics := slices.Collect(maps.Values(router.MetadataTopics))
	router.Taken = func(name string, _ provision.TopicUse) bool {
		return provision.Collides(name, metadataTopics)
	}

	checks := slices.Clone(found.Checks)
	resolved := router.Resolve(found, &checks)
	resolved.Revision = r.state.Resolved.Revision
	r.state.checkKeptRules(found.Tables, resolved.Routes, &checks)
	return resolved, checks.Failed()
}

func (r *runner) logWarnings(ctx context.Context, checks connectors.Checks) {
	for _, check := range checks {
		if check.Status == connectors.Warn {
			r.log.WarnContext(ctx, "preflight", "finding", connectors.Checks{check}.String())
		}
	}
}

// retrying repeats work for as long as it fails in a way that clears by itself.
func (r *runner) retrying(ctx context.Context, work func() error) error {
	policy := retry.Policy{Pause: 2 * time.Second, If: clearsByItself}
	err := policy.Do(ctx, func() error {
		err := work()
		if clearsByItself(err) {
			r.log.WarnContext(ctx, "waiting", "reason", err)
		}
		return err
	})
	if clearsByItself(err) { // Only the end of ctx stops the retries.
		return ctx.Err()
	}
	return err
}

func clearsByItself(err error) bool {
	status, ok := errors.AsType[*connectors.StatusError](err)
	return ok && status.State == connectors.Retrying
}
