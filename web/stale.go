package web

import (
	"cmp"
	"fmt"
)

// setting is a value that a form shows, and also posts back unedited as its originalValue.
type setting struct{ name, label, text string }

// requireUnchanged refuses a form whose original values differ from the present settings, and says what has changed.
// The caller then sends the ETag of the present settings with its change, so that nothing can come between the two.
func requireUnchanged(r *request, what string, present []setting) error {
	var changes []string
	for _, s := range present {
		original := r.text("was." + s.name)
		if r.checked("was."+s.name) && original != s.text {
			change := fmt.Sprintf("%s: %s → %s", s.label, cmp.Or(original, "not set"), cmp.Or(s.text, "not set"))
			changes = append(changes, change)
		}
	}
	if len(changes) > 0 {
		return conflict(what, changes)
	}
	return nil
}
