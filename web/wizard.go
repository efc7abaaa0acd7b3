package web

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/advice"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// showWizard shows the first step, for a new connector or for the one that the path names.
func showWizard(r *request) error {
	if err := r.caller.May(controlplane.Change, r.tenant.Name); err != nil {
		return err
	}
	if r.connectorPath().Connector == "" {
		return r.render(wizardPage(r, draft{}, connectors.Connector{}))
	}
	c, err := r.service.Connectors.Get(r.ctx, r.caller, r.connectorPath())
	if err != nil {
		return err
	}
	return r.render(wizardPage(r, draft{Spec: c.Spec, editing: true}, c))
}

// readCatalog reads the draft and its database's tables, with the columns of the tables in columnsOf.
func readCatalog(r *request, columnsOf ...string) (draft, connectors.Catalog, error) {
	d, err := readDraft(r)
	if err != nil {
		return d, connectors.Catalog{}, err
	}
	catalog, err := r.service.Sources.Catalog(r.ctx, r.caller, r.tenant.Name, d.catalogRequest(columnsOf...))
	return d, catalog, err
}

func checkSource(r *request) error {
	_, catalog, err := readCatalog(r)
	if err != nil {
		return err
	}
	return r.render(sourceChecks(r, catalog))
}

// needsCertificate reports whether the fix of a failed check is in the form's section for certificates.
func needsCertificate(checks connectors.Checks) bool {
	return slices.ContainsFunc(checks.Failed(), func(check connectors.Check) bool {
		return advice.Mentions(check.Fix, advice.SourceTLS, advice.SourceCA, advice.SourceCert, advice.SourceKey)
	})
}

func listTables(r *request) error {
	d, catalog, err := readCatalog(r)
	if err != nil {
		return err
	}
	if !catalog.OK {
		return &controlplane.PreflightError{Failed: catalog.Checks.Failed()}
	}
	return r.render(tablesStep(r, newPicker(catalog, d)))
}

func listColumns(r *request) error {
	name := r.http.Form.Get("of")
	d, catalog, err := readCatalog(r, name)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(catalog.Tables, func(t connectors.CatalogTable) bool { return t.Name == name })
	if i < 0 {
		return &problem{
			status:  http.StatusConflict,
			message: "The table cannot be read any more. Check again.",
			checks:  catalog.Checks.Failed(),
		}
	}
	entry := entryFor(d.Syntax(), d.known, name)
	rules, err := rulesInForce(r, d, entry)
	if err != nil {
		return err
	}
	hasKeptRules := !rules.Equal(entry.Choice)
	return r.render(columnRules(d, catalog.Tables[i], rules, hasKeptRules))
}

// rulesInForce returns an entry's rules as they would be saved: with those that its table keeps from when it was last
// sent, and under the columns' present names.
func rulesInForce(r *request, d draft, entry connectors.TableEntry) (connectors.Choice, error) {
	d.Tables = []connectors.TableEntry{entry}
	plan, err := checkDraft(r, withUsableName(r, d))
	if _, isInvalid := errors.AsType[field.Errors](err); isInvalid {
		// The list of columns is where a wrong rule is corrected, so it must still open.
		return entry.Choice, nil
	}
	if err != nil {
		return connectors.Choice{}, err
	}
	if len(plan.Tables) > 0 && plan.Tables[0].Rules != nil {
		return *plan.Tables[0].Rules, nil
	}
	return entry.Choice, nil
}

// showReview shows the last step. If the role cannot publish the tables, it proposes that their owner does.
func showReview(r *request) error {
	d, err := readDraft(r)
	if err != nil {
		return err
	}
	d = withUsableName(r, d)
	if !d.editing {
		// A publication that an earlier review proposed may have been for other tables, or for another role.
		d.Source.Publication = r.text("source.publication")
	}
	plan, err := planDraft(r, &d)
	if err != nil {
		return err
	}
	if !plan.OK && needsOwnersPublication(r, d) {
		d.Source.Publication = cmp.Or(r.text("publication"), "headgate_"+strings.ReplaceAll(d.Name, "-", "_"))
		plan, err = planDraft(r, &d)
		if err != nil {
			return err
		}
	}
	return r.render(reviewStep(r, d, plan, previewDraft(r, d, plan, "")))
}

// refreshReview shows the plan again, after a setting in the last step has changed.
func refreshReview(r *request) error {
	d, err := readDraft(r)
	if err != nil {
		return err
	}
	plan, err := planDraft(r, &d)
	if err != nil {
		return err
	}
	return r.render(review(r, d, plan, previewDraft(r, d, plan, r.text("previewed"))))
}

// saveDraft makes or changes the connector, if the draft is still the one that was reviewed.
func saveDraft(r *request) error {
	d, err := readDraft(r)
	if err != nil {
		return err
	}
	if r.text("reviewed") != d.fingerprint() {
		// The cause may be a change that someone else has made to the connector, which the check then explains.
		if _, err := checkDraft(r, d); err != nil {
			return err
		}
		return refuse(http.StatusConflict, "The connection or the tables have changed since this review, "+
			"so nothing was saved. Check again to review them.")
	}
	if d.Source.Publication != "" {
		// This takes out the row filters that the publication has, as it did for the review.
		if _, err := planDraft(r, &d); err != nil {
			return err
		}
	}

	page := r.link("connectors", d.Name)
	if d.editing {
		_, err := r.service.Specs.Change(r.ctx, r.caller, r.pathTo(d.Name), d.Spec, readPrecondition(r))
		if err != nil {
			return explainSpecConflict(r, err, r.pathTo(d.Name))
		}
		return r.done(page, "Saved %s.", d.Name)
	}
	if _, err := r.service.Specs.Create(r.ctx, r.caller, r.tenant.Name, d.Spec); err != nil {
		return err
	}
	return r.done(page, "Started %s.", d.Name)
}
