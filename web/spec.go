package web

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

func showSpec(r *request) error {
	c, err := r.service.Connectors.Get(r.ctx, r.caller, r.connectorPath())
	if err != nil {
		return err
	}
	var text strings.Builder
	if err := document.Write(&text, document.Connector{Spec: c.WithoutDefaults()}); err != nil {
		return fmt.Errorf("write spec: %w", err)
	}
	return r.render(specPage(r, c, text.String()))
}

// withSpec calls use with the spec in the form's YAML. It adds line numbers to the faults that use finds.
func withSpec(r *request, use func(connectors.Spec) error) error {
	read, err := document.ReadSpec(strings.NewReader(r.http.Form.Get("spec")), nil)
	if err != nil {
		return invalidSpec(err)
	}
	err = use(read.Connector.Spec)
	if _, isInvalid := errors.AsType[field.Errors](err); isInvalid {
		return invalidSpec(read.Locate(err))
	}
	return explainSpecConflict(r, err, r.connectorPath())
}

func invalidSpec(err error) error {
	return refuse(http.StatusUnprocessableEntity, sentence(err.Error()))
}

func checkSpec(r *request) error {
	return withSpec(r, func(spec connectors.Spec) error {
		plan, err := r.service.Specs.CheckChange(r.ctx, r.caller, r.connectorPath(), spec, readPrecondition(r))
		if err != nil {
			return err
		}
		return r.render(specPlan(plan))
	})
}

func saveSpec(r *request) error {
	return withSpec(r, func(spec connectors.Spec) error {
		saved, err := r.service.Specs.Change(r.ctx, r.caller, r.connectorPath(), spec, readPrecondition(r))
		if err != nil {
			return err
		}
		if saved.HasRestoredRules() && !spec.HasRestoredRules() {
			return r.done(here,
				"Saved %s. Some tables keep the rules that they were last sent with, as the spec now shows.", spec.Name)
		}
		return r.done(r.connectorLink(), "Saved %s.", spec.Name)
	})
}
