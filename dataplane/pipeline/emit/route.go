package emit

import (
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/plan"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/transform"
)

// Route is a table, with the means to encode the shape last seen of it.
type Route struct {
	// Table is the working checkpoint's as of the last call of Emitter.Route or Prepare.
	Table *checkpoint.Table
	// Projection and Encoder are for the shape that the route was last prepared for.
	Projection *transform.Projection
	Encoder    *format.Encoder
	// LogsRows says that the source sends more of that shape's old rows than their identity.
	LogsRows bool
	// DeadLetters counts the changes that have been refused.
	DeadLetters int
	// OnSent and OnRemoved, unless they are nil, are told of all that is added to the buffer for the table.
	OnSent    func(projected *event.Change)
	OnRemoved func(key []byte)

	version   checkpoint.TablesVersion
	forSource *source.Table
	// logsKey says that the shape's old rows hold its identity and its key.
	logsKey   bool
	watchers  []Watcher
	refusedAt time.Time
}

// Watcher is told of the streamed changes of a table.
type Watcher interface {
	// NoteChange is called before a change is sent, with a route that is prepared for it.
	NoteChange(r *Route, change *event.Change)
}

// Route returns the route of a table, or nil if the table has no topic.
func (e *Emitter) Route(id event.TableID) *Route {
	r := e.routes[id]
	if r != nil {
		e.Refresh(r)
	}
	return r
}

// Refresh brings a route's Table up to date with the working checkpoint.
func (e *Emitter) Refresh(r *Route) {
	if r.version != e.Checkpoint.TablesVersion() {
		e.reload(r)
	}
}

func (e *Emitter) reload(r *Route) {
	t := e.Checkpoint.Table(r.Table.Topic)
	if t.ShapeVersion != r.Table.ShapeVersion {
		r.Projection = nil
	}
	if t != r.Table {
		r.forSource = nil
	}
	r.Table = t
	r.version = e.Checkpoint.TablesVersion()
}

// Prepare readies a route for a shape that its table has at a position, and announces that shape if it is new.
// It reports whether records can be made of it. If not, the table has been doubted.
func (e *Emitter) Prepare(r *Route, shape *event.Table, position event.Position) bool {
	if r.Projection != nil && r.Projection.Source == shape {
		return true
	}
	defer e.Refresh(r)
	e.Announce(r.Table, r.Table.WithAnnouncedTypeNames(shape), position)
	e.Refresh(r)
	t := r.Table
	if t.Divergence >= source.Unsendable {
		return false
	}

	projection := transform.NewProjection(t.Rules(e.Checkpoint.Setup().Salt), shape)
	if projection.MissingKeyColumn != "" {
		e.Planner.Doubt(t.Topic, e.Policy.Rekeyed(t,
			"The key column %q of %s was renamed or dropped, so new records would not match the old ones.",
			projection.MissingKeyColumn, t.Name))
		return false
	}
	r.Projection = projection
	r.Encoder = t.NewEncoder(e.Format, e.Policy.Resolved.Naming, projection.Table)
	isUnlogged := func(column int) bool { return !shape.Columns[column].Logged }
	r.logsKey = !slices.ContainsFunc(slices.Concat(projection.Identity, projection.Key), isUnlogged)
	r.LogsRows = shape.LogsEveryColumn() && len(shape.Columns) > len(projection.Identity)
	e.keepKeySchema(t, r.Encoder)
	return true
}

// keepKeySchema has an encoder write keys as the table's earlier records have them, or else doubts the table.
func (e *Emitter) keepKeySchema(t *checkpoint.Table, encoder *format.Encoder) {
	used, kept := encoder.KeepKeySchema(t.KeySchema)
	if used == t.KeySchema {
		return
	}
	e.Checkpoint.Edit(t.Topic, func(t *checkpoint.Table) { t.KeySchema = used })
	if !kept && !t.WillBeEmptied() {
		e.Planner.Doubt(t.Topic, plan.Lost(source.RowsDiffer,
			"The type of the key of %s has changed, and with it every key's bytes.", t.Name))
	}
}

// HasKeyOf reports whether an update or a delete of the prepared shape says which row it is for.
func (r *Route) HasKeyOf(change *event.Change) bool {
	if change.Before != nil {
		for _, i := range r.Projection.Key {
			if change.Before[i].Form == event.NotSent {
				return false
			}
		}
	}
	return r.logsKey
}

// ForSource returns the table as an adapter sees it.
func (r *Route) ForSource() *source.Table {
	if r.forSource == nil {
		r.forSource = r.Table.ForSource()
	}
	return r.forSource
}

// Watch adds a watcher.
func (r *Route) Watch(watcher Watcher) { r.watchers = append(r.watchers, watcher) }

// Unwatch removes it.
func (r *Route) Unwatch(watcher Watcher) {
	r.watchers = slices.DeleteFunc(r.watchers, func(other Watcher) bool { return other == watcher })
}

// NoteChange tells the watchers of a streamed change that is about to be sent.
func (r *Route) NoteChange(change *event.Change) {
	for _, watcher := range r.watchers {
		watcher.NoteChange(r, change)
	}
}
