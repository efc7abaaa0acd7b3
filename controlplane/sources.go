package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/adapters"
	"github.com/headgate-cdc/headgate/internal/lib/egress"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const previewTimeout = 15 * time.Second

// Sources looks into a tenant's database while a spec is being written. It changes nothing.
type Sources struct {
	store     *store.Store
	keyring   *secret.Keyring
	guard     egress.Guard
	throttle  *throttle
	preflight *preflight
}

// Catalog checks a server and lists a database's tables.
func (s *Sources) Catalog(
	ctx context.Context, caller Caller, tenant string, request connectors.CatalogRequest,
) (connectors.Catalog, error) {
	t, err := findTenant(ctx, s.store, caller, Change, tenant)
	if err != nil {
		return connectors.Catalog{}, err
	}
	c, err := s.fillSecrets(ctx, t, request.Connector, &request.Source)
	if err != nil {
		return connectors.Catalog{}, err
	}
	if err := request.Validate(); err != nil {
		return connectors.Catalog{}, err
	}
	var catalog connectors.Catalog
	err = s.throttle.dial(ctx, caller, t.ID, func() (err error) {
		dial := s.guard.With(t.Networks).DialContext
		options := source.PreflightOptions{Running: c.ID != ""}
		catalog, err = adapters.For(request.Source).Browse(ctx, request, dial, options)
		return err
	})
	return catalog, err
}

// Preview returns a record as a connector with the request's spec would write it, if the spec passes the preflight.
func (s *Sources) Preview(
	ctx context.Context, caller Caller, tenant string, request connectors.PreviewRequest,
) (connectors.Preview, error) {
	t, err := findTenant(ctx, s.store, caller, ReadRows, tenant)
	if err != nil {
		return connectors.Preview{}, err
	}
	spec := request.Spec.WithDefaults()
	c, err := s.fillSecrets(ctx, t, spec.Name, &spec.Source)
	if err != nil {
		return connectors.Preview{}, err
	}
	if err := spec.Validate(); err != nil {
		return connectors.Preview{}, err
	}
	checked, err := s.preflight.checkForPreview(ctx, caller, t, c, spec)
	if err != nil {
		return connectors.Preview{}, err
	}

	naming := connectors.Naming{Namespace: t.Namespace(), Spec: checked.spec}
	found := checked.found
	routes := provision.Router{Naming: naming}.Route(found.Tables, &found.Checks)
	if failed := found.Checks.Failed(); len(failed) > 0 {
		return connectors.Preview{}, &PreflightError{Failed: failed}
	}
	chosen := largestTable(found.Tables, spec.Syntax().Selector(cmp.Or(request.Table, connectors.EveryTable)))
	if chosen < 0 {
		return connectors.Preview{}, field.Invalid("table", "name one of the tables that the spec selects")
	}
	if err := auditRowData(ctx, s.store, caller, t.About(spec.Name), "Previewed a row of the source."); err != nil {
		return connectors.Preview{}, err
	}

	var preview connectors.Preview
	err = s.throttle.dial(ctx, caller, t.ID, func() (err error) {
		preview, err = s.readRow(ctx, t, naming, routes[chosen])
		return err
	})
	return preview, err
}

// largestTable returns the index of the table with the most rows among those that are selected, or -1.
func largestTable(tables []source.SelectedTable, selects func(connectors.TableName) bool) int {
	largest := -1
	for i, table := range tables {
		if selects(table.Name) && (largest < 0 || table.Rows > tables[largest].Rows) {
			largest = i
		}
	}
	return largest
}

func (s *Sources) readRow(
	ctx context.Context, t store.Tenant, naming connectors.Naming, route connectors.Route,
) (connectors.Preview, error) {
	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	src := naming.Spec.Source
	preview, err := pipeline.Preview(ctx, pipeline.PreviewRequest{
		Adapter:        adapters.For(src),
		Source:         src,
		Dial:           s.guard.With(t.Networks).DialContext,
		Naming:         naming,
		Route:          route,
		MaxRecordBytes: int(t.Limits().MaxRecordBytes),
	})
	if err != nil {
		_, reason := connectors.Explain(err)
		return preview, refuse(Conflict, "No row could be read for a preview. %s", reason)
	}
	preview.Filtered = route.Choice.Where != ""
	return preview, nil
}

// fillSecrets completes src with the stored secrets of the tenant's connector of that name, and returns that
// connector. If there is none, it leaves src alone and returns an unsavedConnector.
func (s *Sources) fillSecrets(
	ctx context.Context, t store.Tenant, name string, src *connectors.Source,
) (store.Connector, error) {
	if tenants.CheckName(name) != nil {
		return unsavedConnector(t), nil
	}
	c, err := s.store.ConnectorByName(ctx, t.ID, name)
	if errors.Is(err, store.ErrNotFound) {
		return unsavedConnector(t), nil
	}
	if err != nil {
		return c, fmt.Errorf("read connector: %w", err)
	}
	stored, err := openSpec(c, s.keyring)
	if err != nil {
		return c, err
	}
	*src = src.WithSecretsOf(stored.Source)
	return c, nil
}
