package web

import (
	"cmp"
	"fmt"
)

// setting is a value that a form shows, and posts back as it was shown.
type setting struct{ name, label, text string }

// requireUnchanged refuses a form that was filled from other settings than the present ones, and says what has changed.
// The caller then sends the ETag of those settings with its change, so that nothing can come between the two.
func (v *visit) requireUnchanged(what string, present []setting) error {
	var changes []string
	for _, s := range present {
		if shown := v.text("was." + s.name); v.checked("was."+s.name) && shown != s.text {
			changes = append(changes, fmt.Sprintf("%s: %s → %s", s.label, cmp.Or(shown, "not set"), cmp.Or(s.text, "not set")))
		}
	}
	if len(changes) > 0 {
		return conflict(what, changes)
	}
	return nil
}
