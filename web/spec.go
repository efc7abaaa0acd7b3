package web

import (
	"errors"
	"net/http"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

func showSpec(v *visit) error {
	c, err := v.service.Connectors.Get(v.ctx, v.caller, v.connectorPath())
	var text strings.Builder
	if err == nil {
		err = document.Write(&text, document.Connector{Spec: c.WithoutDefaults()})
	}
	if err != nil {
		return err
	}
	return v.render(specPage(v, c, text.String()))
}

// withSpec reads the form's YAML, and gives the faults that use finds in it their lines.
func (v *visit) withSpec(use func(connectors.Spec) error) error {
	read, err := document.ReadSpec(strings.NewReader(v.r.Form.Get("spec")), nil)
	if err == nil {
		err = v.showSpecConflict(use(read.Connector.Spec), v.connectorPath())
		if _, isFaults := errors.AsType[field.Errors](err); !isFaults {
			return err
		}
		err = read.Locate(err)
	}
	return refuse(http.StatusUnprocessableEntity, sentence(err.Error()))
}

func checkSpec(v *visit) error {
	return v.withSpec(func(spec connectors.Spec) error {
		plan, err := v.service.Specs.CheckChange(v.ctx, v.caller, v.connectorPath(), spec, v.precondition())
		if err != nil {
			return err
		}
		return v.render(specPlan(plan))
	})
}

func saveSpec(v *visit) error {
	return v.withSpec(func(spec connectors.Spec) error {
		saved, err := v.service.Specs.Change(v.ctx, v.caller, v.connectorPath(), spec, v.precondition())
		if saved.HasRestoredRules() && !spec.HasRestoredRules() {
			return v.done(err, here, "Saved %s. Some tables keep the rules that they were last sent with, as the spec now shows.", spec.Name)
		}
		return v.done(err, v.atConnector(), "Saved %s.", spec.Name)
	})
}
