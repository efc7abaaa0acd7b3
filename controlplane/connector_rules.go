package controlplane

import (
	"fmt"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/workflows/placement"
)

// examined is a spec as it would be saved, with the preflight's findings on it.
type examined struct {
	spec  connectors.Spec
	held  placement.Holdings
	found pgdb.Findings
	// restored says that spec has rules which the request lacked.
	restored bool
}

// aboutRules returns what the activity is to say of the tables' rules, with a space before each sentence. It quotes no rule, since a filter can hold row data.
func (e examined) aboutRules(placed placement.Placement) (text string) {
	if e.restored {
		text = " Some tables keep rules that the request lacked, and the spec now has them."
	}
	if tables := placed.Tightened(); len(tables) > 0 {
		text += fmt.Sprintf(" Older records of %.500s still show what is now hidden, until they are purged.", strings.Join(tables, ", "))
	}
	return text
}

// place serves both the check of a spec and its saving, so that they cannot differ. c's ID is empty for a connector that does not exist.
func (e examined) place(c store.Connector) placement.Placement {
	naming := connectors.Naming{Namespace: c.Namespace, Spec: e.spec}
	return e.held.Place(c.ID, pgdb.Router{Naming: naming, Routes: store.Routes(e.held.TopicsOf(c.ID)), Strict: true}, e.found)
}

// examine runs a preflight. If the spec turns out to lack rules that its tables must keep, it adds them and runs the preflight again.
func examine(c store.Connector, spec connectors.Spec, preflight func(connectors.Spec) (placement.Holdings, pgdb.Findings, error)) (e examined, err error) {
	e.spec = spec
	e.held, e.found, err = preflight(spec)
	if err != nil {
		return e, err
	}
	topics := e.held.TopicsOf(c.ID)
	completed := c.WithPresentTableNames(spec, topics, e.found.Has)
	if !completed.Equal(spec) {
		return examine(c, completed, preflight)
	}
	completed, notes := e.place(c).KeepRules(spec, c.ShownSpec(topics))
	if completed.Equal(spec) {
		return e, nil
	}
	if err := completed.Validate(); err != nil {
		return e, err
	}
	e.spec = completed
	e.restored = len(notes) > 0
	e.held, e.found, err = preflight(completed)
	// A refusal lists only failed checks, and these may be about the rules that were added.
	if len(e.found.Checks.Failed()) > 0 {
		for i := range notes {
			notes[i].Status = connectors.Fail
		}
	}
	e.found.Checks = append(notes, e.found.Checks...)
	return e, err
}
