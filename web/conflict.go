package web

import (
	"encoding/json"
	"net/http"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
)

// precondition reads a form's etagField. A form without one is refused as stale, so that it overwrites nothing.
func (v *visit) precondition() controlplane.Precondition {
	if etag := v.text("etag"); etag != "" {
		return controlplane.Precondition(etag)
	}
	return `""`
}

// conflict is the problem of a page that is out of date. what names the resource, like "This plan".
func conflict(what string, changes []string) error {
	return &problem{
		status:  http.StatusPreconditionFailed,
		message: what + " was changed after you opened this page, so nothing was saved. Reload the page, and make your change again.",
		changes: changes,
	}
}

// showSpecConflict turns the refusal of a stale form into a list of what has changed since its specVersion. It leaves any other error alone.
func (v *visit) showSpecConflict(err error, path controlplane.Path) error {
	if !controlplane.Stale.Is(err) {
		return err
	}
	now, err := v.service.Connectors.Get(v.ctx, v.caller, path)
	if err != nil {
		return err
	}
	var shown connectors.Spec
	if json.Unmarshal([]byte(v.text("was.spec")), &shown) != nil {
		return conflict("This connector", nil)
	}
	changes := now.ChangesFrom(shown)
	if len(changes) == 0 {
		changes = []string{"Its settings read the same: it has a new password or key, was changed back, or was deleted and made again."}
	}
	return conflict("This connector", changes)
}

func jsonText[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
