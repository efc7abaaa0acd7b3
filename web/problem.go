package web

import (
	"errors"
	"net/http"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/field"
)

// problem is an error as a person is shown it.
type problem struct {
	status  int
	message string
	faults  field.Errors
	checks  connectors.Checks
}

func (p *problem) Error() string { return p.message }

func refuse(status int, message string) error { return &problem{status: status, message: message} }

var (
	errNoPage     = refuse(http.StatusNotFound, "There is no such page. Check the address.")
	errUnreadable = refuse(http.StatusBadRequest, "The form is over the limit of 1 MiB, or cannot be read. Send less: a whole schema can stand for many tables.")
)

func (v *visit) problemOf(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if refusal, ok := errors.AsType[*controlplane.Error](err); ok {
		return &problem{status: refusal.Kind.Status(), message: refusal.Message}
	}
	if faults, ok := errors.AsType[field.Errors](err); ok {
		return &problem{status: http.StatusUnprocessableEntity, faults: faults[:min(len(faults), 50)]}
	}
	if preflight, ok := errors.AsType[*controlplane.PreflightError](err); ok {
		return &problem{status: http.StatusUnprocessableEntity, message: "Nothing was changed, because some checks have failed.", checks: preflight.Failed}
	}
	if v.ctx.Err() == nil {
		v.service.Log.ErrorContext(v.ctx, "request failed", "error", err)
	}
	return &problem{status: http.StatusInternalServerError, message: "Headgate met an error of its own. Try again; if this lasts, tell the operator, whose log has the cause."}
}

func (v *visit) fail(err error) {
	if p := v.problemOf(err); v.r.Method == http.MethodPost {
		v.renderAs(p.status, problemBox(p))
	} else {
		v.renderAs(p.status, problemPage(v, p))
	}
}
