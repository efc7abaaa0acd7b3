package web

import (
	"errors"
	"net/http"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// problem is an error as a person is shown it.
type problem struct {
	status  int
	message string
	faults  field.Errors
	checks  connectors.Checks
	// changes are those that others have made since the page was opened.
	changes []string
}

func (p *problem) Error() string { return p.message }

func refuse(status int, message string) error { return &problem{status: status, message: message} }

var (
	errNoPage     = refuse(http.StatusNotFound, "There is no such page. Check the address.")
	errUnreadable = refuse(http.StatusBadRequest, "The form is over the limit of 1 MiB, or cannot be read. "+
		"Send less: a whole schema can stand for many tables.")
)

func (r *request) problemOf(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	failure := r.service.Explainer.Explain(r.ctx, err)
	if failure.Checks != nil {
		failure.Message = "Nothing was changed, because some checks have failed."
	}
	return &problem{status: failure.Status, message: failure.Message, faults: failure.Faults, checks: failure.Checks}
}

// fail answers with an error: for a form, a box that goes into the form, and otherwise a whole page.
func (r *request) fail(err error) {
	p := r.problemOf(err)
	if r.http.Method == http.MethodPost {
		r.renderAs(p.status, problemBox(p))
	} else {
		r.renderAs(p.status, problemPage(r, p))
	}
}
