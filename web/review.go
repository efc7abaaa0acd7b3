package web

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

// checkDraft runs the preflight on a draft, and says what saving it would do.
func checkDraft(r *request, d draft) (connectors.Forecast, error) {
	if len(d.Tables) == 0 {
		return connectors.Forecast{}, refuse(http.StatusUnprocessableEntity, "Choose at least one table.")
	}
	if d.editing {
		plan, err := r.service.Specs.CheckChange(r.ctx, r.caller, r.pathTo(d.Name), d.Spec, readPrecondition(r))
		return plan, explainSpecConflict(r, err, r.pathTo(d.Name))
	}
	if isNameTaken(r, d.Name) {
		return connectors.Forecast{}, field.Invalid("name", "another connector has this name")
	}
	return r.service.Specs.Check(r.ctx, r.caller, r.tenant.Name, d.Spec)
}

// planDraft is checkDraft that can also change the draft. Once the publication of the tables' owner has the draft's
// row filters, the spec must not repeat them, so it takes them out.
func planDraft(r *request, d *draft) (connectors.Forecast, error) {
	plan, err := checkDraft(r, *d)
	if err != nil || !failsOnlyForPublishedFilters(plan.Checks) {
		return plan, err
	}
	d.Tables = slices.Clone(d.Tables)
	for i := range d.Tables {
		d.Tables[i].Where = ""
	}
	plan, err = checkDraft(r, *d)
	if err != nil {
		return plan, err
	}
	plan.Checks.Warn("where", "",
		"The row filters are in the publication %s, so only its owner can change them.", d.Source.Publication)
	return plan, nil
}

func failsOnlyForPublishedFilters(checks connectors.Checks) bool {
	failed := checks.Failed()
	isOther := func(check connectors.Check) bool { return check.Name != connectors.FilterIsPublished }
	return len(failed) > 0 && !slices.ContainsFunc(failed, isOther)
}

// withUsableName suggests a name for a new connector whose name is missing, invalid or taken.
func withUsableName(r *request, d draft) draft {
	if d.editing {
		return d
	}
	isTaken := func(name string) bool { return isNameTaken(r, name) }
	if tenants.CheckName(d.Name) != nil || isTaken(d.Name) {
		d.Name = nameFor(d.Source, isTaken)
	}
	return d
}

func isNameTaken(r *request, name string) bool {
	_, err := r.service.Connectors.Get(r.ctx, r.caller, r.pathTo(name))
	return err == nil
}

// needsOwnersPublication reports whether a new draft names no publication, and selects a table that its role cannot
// publish.
func needsOwnersPublication(r *request, d draft) bool {
	if d.editing || d.Source.Publication != "" || !d.Source.Kind().HasSlots() {
		return false
	}
	catalog, err := r.service.Sources.Catalog(r.ctx, r.caller, r.tenant.Name, d.catalogRequest())
	if err != nil {
		return false
	}
	return slices.ContainsFunc(catalog.Tables, func(table connectors.CatalogTable) bool {
		_, selected := d.EntryFor(tableNamed(table.Name))
		return selected && table.Checks.Has("publication")
	})
}

// preview is one of a draft's records, or why there is none. It is empty if none was asked for.
type preview struct {
	connectors.Preview
	failure string
}

// previewDraft reads a record of a table, or of the largest if table is empty. For an operator it reads nothing until
// a table is chosen, since the tenant is told whenever an operator sees a row.
func previewDraft(r *request, d draft, plan connectors.Forecast, table string) preview {
	awaitsOperatorsChoice := r.identity.Operator && table == ""
	if !plan.OK || awaitsOperatorsChoice {
		return preview{}
	}
	wanted := connectors.PreviewRequest{Spec: d.Spec, Table: table}
	record, err := r.service.Sources.Preview(r.ctx, r.caller, r.tenant.Name, wanted)
	if err != nil {
		p := r.problemOf(err)
		return preview{Preview: record, failure: cmp.Or(p.message, p.faults.Error())}
	}
	return preview{Preview: record}
}

// rowsToSnapshot counts the tables that a plan would take a snapshot of, and their rows.
func rowsToSnapshot(plan connectors.Forecast) (tables int, rows int64) {
	for _, table := range plan.Tables {
		if table.Action == connectors.WillCopy {
			tables++
			rows += table.Rows
		}
	}
	return tables, rows
}
