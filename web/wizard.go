package web

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

func showWizard(v *visit) error {
	var d draft
	var c connectors.Connector
	err := v.caller.May(controlplane.Change, v.tenant.Name)
	d.editing = v.connectorPath().Connector != ""
	if d.editing && err == nil {
		c, err = v.service.Connectors.Get(v.ctx, v.caller, v.connectorPath())
		d.Spec = c.Spec
	}
	if err != nil {
		return err
	}
	return v.render(wizardPage(v, d, c))
}

func (v *visit) readCatalog(columnsOf ...string) (draft, connectors.Catalog, error) {
	d, err := v.readDraft()
	if err != nil {
		return d, connectors.Catalog{}, err
	}
	catalog, err := v.service.Sources.Catalog(v.ctx, v.caller, v.tenant.Name, d.catalogRequest(columnsOf...))
	return d, catalog, err
}

func checkSource(v *visit) error {
	_, catalog, err := v.readCatalog()
	if err != nil {
		return err
	}
	return v.render(sourceChecks(v, catalog))
}

func needsCertificate(checks connectors.Checks) bool {
	return slices.ContainsFunc(checks.Failed(), func(check connectors.Check) bool { return strings.Contains(check.Fix, "source.tls") })
}

func listTables(v *visit) error {
	d, catalog, err := v.readCatalog()
	if err != nil {
		return err
	}
	if !catalog.OK {
		return &controlplane.PreflightError{Failed: catalog.Checks.Failed()}
	}
	return v.render(tablesStep(v, newPicker(catalog, d)))
}

func listColumns(v *visit) error {
	name := v.r.Form.Get("of")
	d, catalog, err := v.readCatalog(name)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(catalog.Tables, func(t connectors.CatalogTable) bool { return t.Name == name })
	if i < 0 {
		return &problem{status: http.StatusConflict, message: "The table cannot be read any more. Check again.", checks: catalog.Checks.Failed()}
	}
	entry := entryFor(d.known, name)
	rules, err := v.rulesInForce(d, entry)
	if err != nil {
		return err
	}
	return v.render(columnRules(catalog.Tables[i], rules, !rules.Equal(entry.Choice), d.held[name]))
}

// rulesInForce returns an entry's rules as they would be saved: with those that its table keeps from before, under the columns' present names.
func (v *visit) rulesInForce(d draft, entry connectors.TableEntry) (connectors.Choice, error) {
	d.Tables = []connectors.TableEntry{entry}
	plan, err := v.check(v.named(d))
	if _, isInvalid := errors.AsType[field.Errors](err); isInvalid {
		return entry.Choice, nil // the list is where a wrong rule is corrected
	}
	if err == nil && len(plan.Tables) > 0 && plan.Tables[0].Rules != nil {
		return *plan.Tables[0].Rules, nil
	}
	return entry.Choice, err
}

// named suggests a name for a new connector that has no usable one.
func (v *visit) named(d draft) draft {
	if !d.editing && (tenants.CheckName(d.Name) != nil || v.isTaken(d.Name)) {
		d.Name = nameFor(d.Source, v.isTaken)
	}
	return d
}

// plan checks a draft. Once the owner's publication has the draft's row filters, it takes them out of the spec.
func (v *visit) plan(d *draft) (connectors.Forecast, error) {
	plan, err := v.check(*d)
	failed := plan.Checks.Failed()
	if len(failed) == 0 || slices.ContainsFunc(failed, func(check connectors.Check) bool { return check.Name != connectors.FilterIsPublished }) {
		return plan, err
	}
	d.Tables = slices.Clone(d.Tables)
	for i := range d.Tables {
		d.Tables[i].Where = ""
	}
	plan, err = v.check(*d)
	plan.Checks.Warn("where", "", "The row filters are in the publication %s, so only its owner can change them.", d.Source.Publication)
	return plan, err
}

func (v *visit) check(d draft) (connectors.Forecast, error) {
	if len(d.Tables) == 0 {
		return connectors.Forecast{}, refuse(http.StatusUnprocessableEntity, "Choose at least one table.")
	}
	if d.editing {
		plan, err := v.service.Specs.CheckChange(v.ctx, v.caller, v.pathTo(d.Name), d.Spec, v.precondition())
		return plan, v.showSpecConflict(err, v.pathTo(d.Name))
	}
	if v.isTaken(d.Name) {
		return connectors.Forecast{}, field.Invalid("name", "another connector has this name")
	}
	return v.service.Specs.Check(v.ctx, v.caller, v.tenant.Name, d.Spec)
}

func (v *visit) pathTo(connector string) controlplane.Path {
	return controlplane.Path{Tenant: v.tenant.Name, Connector: connector}
}

func (v *visit) isTaken(name string) bool {
	_, err := v.service.Connectors.Get(v.ctx, v.caller, v.pathTo(name))
	return err == nil
}

func reviewSpec(v *visit) error {
	d, err := v.readDraft()
	if err != nil {
		return err
	}
	d = v.named(d)
	if !d.editing { // an earlier review may have been of other tables, or for another role
		d.Source.Publication = v.text("source.publication")
	}
	plan, err := v.plan(&d)
	if err == nil && !plan.OK && v.needsOwnersPublication(d) {
		d.Source.Publication = cmp.Or(v.text("publication"), "headgate_"+strings.ReplaceAll(d.Name, "-", "_"))
		plan, err = v.plan(&d)
	}
	if err != nil {
		return err
	}
	return v.render(reviewStep(v, d, plan, v.preview(d, plan, "")))
}

// needsOwnersPublication reports whether a new draft names no publication, and selects a table that its role cannot publish.
func (v *visit) needsOwnersPublication(d draft) bool {
	if d.editing || d.Source.Publication != "" {
		return false
	}
	catalog, err := v.service.Sources.Catalog(v.ctx, v.caller, v.tenant.Name, d.catalogRequest())
	return err == nil && slices.ContainsFunc(catalog.Tables, func(table connectors.CatalogTable) bool {
		_, selected := d.EntryFor(tableNamed(table.Name))
		return selected && slices.ContainsFunc(table.Checks, func(check connectors.Check) bool { return check.Name == "publication" })
	})
}

func replan(v *visit) error {
	d, plan, err := v.readPlan()
	if err != nil {
		return err
	}
	return v.render(review(v, d, plan, v.preview(d, plan, v.text("previewed"))))
}

func (v *visit) readPlan() (draft, connectors.Forecast, error) {
	d, err := v.readDraft()
	if err != nil {
		return d, connectors.Forecast{}, err
	}
	plan, err := v.plan(&d)
	return d, plan, err
}

// preview is one of a draft's records, or why there is none. It is empty if none was asked for.
type preview struct {
	connectors.Preview
	failure string
}

// preview reads no row for an operator until a table is chosen, since the tenant is told of that.
func (v *visit) preview(d draft, plan connectors.Forecast, table string) (p preview) {
	if !plan.OK || v.who.Operator && table == "" {
		return p
	}
	var err error
	if p.Preview, err = v.service.Sources.Preview(v.ctx, v.caller, v.tenant.Name, connectors.PreviewRequest{Spec: d.Spec, Table: table}); err != nil {
		failure := v.problemOf(err)
		p.failure = cmp.Or(failure.message, failure.faults.Error())
	}
	return p
}

func start(v *visit) error {
	d, err := v.readDraft()
	if err != nil {
		return err
	}
	if v.text("reviewed") != d.fingerprint() {
		_, err = v.check(d) // which finds a change that someone else has made
		return cmp.Or(err, refuse(http.StatusConflict, "The connection or the tables have changed since this review, so nothing was saved. Check again to review them."))
	}
	if d.Source.Publication != "" { // which may have the draft's row filters
		if _, err := v.plan(&d); err != nil {
			return err
		}
	}
	if d.editing {
		_, err = v.service.Specs.Change(v.ctx, v.caller, v.pathTo(d.Name), d.Spec, v.precondition())
		err = v.showSpecConflict(err, v.pathTo(d.Name))
	} else {
		_, err = v.service.Specs.Create(v.ctx, v.caller, v.tenant.Name, d.Spec)
	}
	return v.done(err, v.at("connectors", d.Name), either(d.editing, "Saved %s.", "Started %s."), d.Name)
}

func rowsToCopy(plan connectors.Forecast) (tables int, rows int64) {
	for _, table := range plan.Tables {
		if table.Action == connectors.WillCopy {
			tables, rows = tables+1, rows+table.Rows
		}
	}
	return tables, rows
}
