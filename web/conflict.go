package web

import (
	"encoding/json"
	"net/http"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
)

// readPrecondition reads a form's etagField. For a form without one it returns a precondition that never holds,
// so that the form overwrites nothing.
func readPrecondition(r *request) controlplane.Precondition {
	if etag := r.text("etag"); etag != "" {
		return controlplane.Precondition(etag)
	}
	return `""`
}

// conflict is the problem of a page that is out of date. what names the resource, like "This plan".
func conflict(what string, changes []string) error {
	return &problem{
		status: http.StatusPreconditionFailed,
		message: what + " was changed after you opened this page, so nothing was saved. " +
			"Reload the page, and make your change again.",
		changes: changes,
	}
}

// explainSpecConflict turns the refusal of a stale form into a list of what has changed since its specVersion.
// It returns any other error, or nil, unchanged.
func explainSpecConflict(r *request, err error, path controlplane.Path) error {
	if !controlplane.Stale.Is(err) {
		return err
	}
	present, err := r.service.Connectors.Get(r.ctx, r.caller, path)
	if err != nil {
		return err
	}
	var shown connectors.Spec
	if json.Unmarshal([]byte(r.text("was.spec")), &shown) != nil {
		return conflict("This connector", nil)
	}
	changes := present.ChangesFrom(shown)
	if len(changes) == 0 {
		changes = []string{
			"Its settings read the same: it has a new password or key, was changed back, " +
				"or was deleted and made again.",
		}
	}
	return conflict("This connector", changes)
}

func jsonText[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
