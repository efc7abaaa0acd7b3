package standalone

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

const (
	// stateKey is the entry of the run state, among those of the pipeline's checkpoint.
	stateKey = "run"
	// stateVersion is 2 since table ids are texts. Version 1 had numbers, which connectors.TableID still reads.
	stateVersion = 2
)

// runState is what the runs of one connector have made. It stands in for the control database, and is stored beside
// the pipeline's checkpoint. Each thing is saved in it before it is made.
type runState struct {
	Version int `json:"version"`
	// ID names the slot and the publication. It is random, so nothing of that name can be another's.
	ID connectors.ID `json:"id"`
	// Slot is the name of the slot, if that is not the ID's, as after a takeover.
	Slot string `json:"slot,omitempty"`
	// Database is where the slot and the publication are, as a URL without secrets.
	Database string `json:"database"`
	Epoch    int64  `json:"epoch"`
	Stage    stage  `json:"stage"`
	// Resolved is the resolved spec that is in force, or that is being provisioned.
	Resolved connectors.ResolvedSpec `json:"layout"`
	// MadeTopics lists the topics that runs have made. No others are ever deleted or configured.
	MadeTopics []string `json:"made,omitempty"`
	// Removed has the routes of the tables that hid something and have left the spec.
	Removed []connectors.Route `json:"removed,omitempty"`
	// Excluded has the tables that excludeTables named when the spec was last changed.
	Excluded []connectors.ExcludedTable `json:"excluded,omitempty"`
	// MaxRecordBytes is what the topics in MadeTopics accept.
	MaxRecordBytes int `json:"maxRecordBytes"`
	// Tables is the status of the tables, as a pipeline last reported it.
	Tables []connectors.TableStatus `json:"tables,omitempty"`
	// LastNotification is the serial number of the last notification that was logged.
	LastNotification int64 `json:"told,omitempty"`
}

// stage is how far an epoch has come. It goes from clearing to provisioning to ready, and a gap sets it back to
// clearing. The first epoch begins at provisioning.
type stage string

const (
	clearing     stage = "clearing" // The last epoch's slot and publication have yet to be dropped.
	provisioning stage = ""
	ready        stage = "ready"
)

// objectName returns the name of the object of a kind that runs have made, or may have made.
func (s *runState) objectName(kind source.ObjectKind) string {
	if kind == source.SlotObject && s.Slot != "" {
		return s.Slot
	}
	return s.ID.ObjectName()
}

// ObjectName implements provision.ObjectRecord. Saving the random ID has recorded every object that is named for it.
func (s *runState) ObjectName(_ context.Context, kind source.ObjectKind) (string, error) {
	return s.objectName(kind), nil
}

// AddObject implements provision.ObjectRecord. The caller saves the state.
func (s *runState) AddObject(_ context.Context, object source.Object) error {
	if object.Kind == source.SlotObject {
		s.Slot = object.Name
	}
	return nil
}

// ForgetObject implements provision.ObjectRecord. The caller saves the state.
func (s *runState) ForgetObject(_ context.Context, kind source.ObjectKind) error {
	if kind == source.SlotObject {
		s.Slot = ""
	}
	return nil
}

// setResolved replaces the resolved spec, and remembers the rules of the tables that leave it.
func (s *runState) setResolved(next connectors.ResolvedSpec) {
	s.Removed = slices.DeleteFunc(slices.Concat(s.Removed, s.Resolved.Routes), func(old connectors.Route) bool {
		stays := slices.ContainsFunc(next.Routes, func(route connectors.Route) bool { return route.Topic == old.Topic })
		return stays || !old.Choice.HidesAnything()
	})
	s.Resolved = next
}

// checkKeptRules fails each table that would return to its topic without its rules. The server would add them to the
// spec, but here the spec is the user's file. There is a route for each table, in the same order.
func (s *runState) checkKeptRules(tables []source.SelectedTable, routes []connectors.Route, checks *connectors.Checks) {
	for i, table := range tables {
		for _, old := range s.Removed {
			if old.Topic == routes[i].Topic {
				table.Entry.RequireRules(table.Name, old.Choice, checks)
			}
		}
	}
}

func (r *runner) load(ctx context.Context) error {
	text, err := r.target.load(ctx, stateKey)
	if err != nil {
		return err
	}
	if text == nil {
		return nil
	}
	err = json.Unmarshal(text, &r.state)
	// A newer format may well fail to decode, and its version is the better explanation.
	if r.state.Version > stateVersion {
		return errors.New("the connector's state was written by a newer Headgate: upgrade")
	}
	if err != nil {
		return fmt.Errorf("decode the connector's state: %w", err)
	}
	return nil
}

// save fences any pipeline of the connector, so this process's own must have ended.
func (r *runner) save(ctx context.Context) error {
	r.state.Version = stateVersion
	text, err := json.Marshal(r.state)
	if err != nil {
		return fmt.Errorf("encode the connector's state: %w", err)
	}
	return r.target.save(ctx, kafka.Entry{Key: stateKey, Value: text})
}
