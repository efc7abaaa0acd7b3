package controlplane

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/source/adapters"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

const previewTimeout = 15 * time.Second

// withSecrets completes a source from the tenant's connector of that name, and returns that too. Its ID is empty if there is none.
func (s *Service) withSecrets(ctx context.Context, t store.Tenant, name string, src connectors.Source) (connectors.Source, store.Connector, error) {
	none := store.Connector{Namespace: t.Namespace()}
	if tenants.CheckName(name) != nil {
		return src, none, nil
	}
	c, err := s.Store.ConnectorByName(ctx, t.ID, name)
	if errors.Is(err, store.ErrNotFound) {
		return src, none, nil
	}
	var old connectors.Spec
	if err == nil {
		old, err = c.OpenSpec(s.Keys)
	}
	return src.WithSecretsOf(old.Source), c, err
}

// examineForPreview judges a spec's tables as saving it would, so that the same ones are skipped and the same rules hold.
func (s *Service) examineForPreview(ctx context.Context, caller Caller, t store.Tenant, spec connectors.Spec) (e examined, err error) {
	var c store.Connector
	spec.Source, c, err = s.withSecrets(ctx, t, spec.Name, spec.Source)
	if err != nil {
		return e, err
	}
	if err := spec.Validate(); err != nil {
		return e, err
	}
	held, err := placement.Read(ctx, s.Store.Queries, t)
	if err != nil {
		return e, err
	}
	circumstances := pgdb.PreflightOptions{Room: math.MaxInt64, Running: c.ID != "", Routes: store.Routes(held.TopicsOf(c.ID)), Strict: true, Excluded: c.Excluded, Saved: c.Spec}
	return examine(c, spec, func(spec connectors.Spec) (placement.Holdings, pgdb.Findings, error) {
		found, err := s.preflight(ctx, caller, t, spec, circumstances)
		return held, found, err
	})
}

// Catalog checks a server and lists a database's tables. It changes nothing.
func (s *Service) Catalog(ctx context.Context, caller Caller, tenant string, request connectors.CatalogRequest) (catalog connectors.Catalog, err error) {
	t, err := s.tenant(ctx, caller, Change, tenant)
	if err != nil {
		return catalog, err
	}
	var c store.Connector
	request.Source, c, err = s.withSecrets(ctx, t, request.Connector, request.Source)
	if err == nil {
		err = request.Validate()
	}
	if err != nil {
		return catalog, err
	}
	err = s.Throttle.dial(ctx, caller, t.ID, func() (err error) {
		catalog, err = pgdb.Browse(ctx, request, s.Guard.With(t.Networks).DialContext, pgdb.PreflightOptions{Running: c.ID != ""})
		return err
	})
	return catalog, err
}

// Preview returns a record as a connector with that spec would write it, if the spec passes the preflight.
func (s *Service) Preview(ctx context.Context, caller Caller, tenant string, request connectors.PreviewRequest) (preview connectors.Preview, err error) {
	t, err := s.tenant(ctx, caller, SeeRows, tenant)
	if err != nil {
		return preview, err
	}
	e, err := s.examineForPreview(ctx, caller, t, request.Spec.WithDefaults())
	if err != nil {
		return preview, err
	}
	spec, found := e.spec, e.found
	naming := connectors.Naming{Namespace: t.Namespace(), Spec: spec}
	routes := pgdb.Router{Naming: naming}.Route(found.Tables, &found.Checks)
	if failed := found.Checks.Failed(); len(failed) > 0 {
		return preview, &PreflightError{Failed: failed}
	}
	chosen, selects := -1, connectors.Selector(cmp.Or(request.Table, "*.*"))
	for i, table := range found.Tables {
		if selects(table.Name) && (chosen < 0 || table.Rows > found.Tables[chosen].Rows) {
			chosen = i
		}
	}
	if chosen < 0 {
		return preview, field.Invalid("table", "name one of the tables that the spec selects")
	}
	if err := s.auditRowData(ctx, caller, t.About(spec.Name), "Previewed a row of the source."); err != nil {
		return preview, err
	}

	err = s.Throttle.dial(ctx, caller, t.ID, func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, previewTimeout)
		defer cancel()
		if preview, err = pipeline.Preview(ctx, pipeline.Config{
			Adapter: adapters.For(spec.Source), Source: spec.Source, Dial: s.Guard.With(t.Networks).DialContext,
			Publication: spec.Source.Publication, Resolved: connectors.ResolvedSpec{Naming: naming}, MaxRecordBytes: int(t.Limits().MaxRecordBytes),
		}, routes[chosen]); err != nil {
			_, reason := connectors.Explain(err)
			return refuse(Conflict, "No row could be read for a preview. %s", reason)
		}
		return nil
	})
	preview.Filtered = routes[chosen].Choice.Where != ""
	return preview, err
}
