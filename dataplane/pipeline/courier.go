package pipeline

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/transform"
	"github.com/headgate-cdc/headgate/tenants"
)

// ErrBadRecord is the cause of a halt at a change that cannot be sent. Only a new Config can help.
var ErrBadRecord = errors.New("a record cannot be sent")

// courier turns changes into records in an outbox, and keeps the checkpoint that will be true once
// they are in Kafka. Only the goroutine that fills the outbox uses it.
type courier struct {
	planner
	out     *outbox
	options format.Options
	naming  connectors.Naming
	sides   map[connectors.MetadataKind]*format.Side
	routes  map[uint32]*route
	cursors cursorVault
	// full says that the outbox must be relieved before the next change.
	full bool
}

// route is a table, with the means to encode the shape last seen of it.
type route struct {
	*table
	of         *[]*table // the checkpoint's tables when table was taken from them
	projection *transform.Projection
	encoder    *format.Encoder
	// logged says that the shape's old rows hold its key, and logsRows that they hold more.
	logged, logsRows bool
	look             catalogLook
	// lastRows is nil unless the table logs rows and is in doubt.
	lastRows       *lastRows
	deadLetteredAt time.Time
	deadLetters    int
}

func newCourier(p planner, layout connectors.ResolvedSpec, out *outbox, options format.Options) (c *courier, err error) {
	p.cp.Unseen = slices.Clip(p.cp.Unseen)
	c = &courier{planner: p, out: out, options: options, naming: layout.Naming, sides: map[connectors.MetadataKind]*format.Side{}, routes: map[uint32]*route{}}
	for side, name := range layout.MetadataTopics {
		if c.sides[side], err = format.NewSide(options, side, name); err != nil {
			return nil, err
		}
	}
	for _, t := range *p.cp.tables {
		c.routes[t.OID] = &route{table: t, of: p.cp.tables}
	}
	return c, nil
}

// close frees what the routes have on disk.
func (c *courier) close() {
	for _, r := range c.routes {
		r.dropLastRows()
	}
}

// route returns nil for a table that has no topic.
func (c *courier) route(oid uint32) *route {
	r := c.routes[oid]
	if r != nil && r.of != c.cp.tables {
		t := c.cp.table(r.Topic)
		if t.Reshaped != r.Reshaped {
			r.projection = nil
		}
		r.table, r.of = t, c.cp.tables
	}
	return r
}

// prepare readies a route for a shape that its table has at position. It reports whether records can be made of that.
func (c *courier) prepare(r *route, shape *event.Table, position uint64) bool {
	if r.projection != nil && r.projection.Source == shape {
		return true
	}
	if c.announce(r.table, withAnnouncedTypeNames(shape, r.Columns), position); c.route(r.OID).Damage >= unkeyed {
		return false
	}
	projection := transform.NewProjection(r.rules(c.cp.setup.Salt), shape)
	if projection.Lacks != "" {
		c.damage(r.Topic, unkeyed, c.asksBeforeRekeying(r.table), "The key column %q of %s was renamed or dropped, so new records would not match the old ones.", projection.Lacks, r.Name)
		return false
	}
	r.projection, r.encoder = projection, r.table.encoder(c.options, c.naming, projection.Table)
	if used, kept := r.encoder.KeepKeySchema(r.KeySchema); used != r.KeySchema {
		c.cp.edit(r.Topic, func(t *table) { t.KeySchema = used })
		if !kept && !r.willBeEmptied() {
			c.damage(r.Topic, rowsLost, false, "The type of the key of %s has changed, and with it every key's bytes.", r.Name)
		}
		c.route(r.OID)
	}
	r.logged = !slices.ContainsFunc(slices.Concat(projection.Identity, projection.Key), func(i int) bool { return !shape.Columns[i].Logged })
	r.logsRows = logsEveryColumn(shape) && len(shape.Columns) > len(projection.Identity)
	return true
}

// send takes a change of the shape that the route is prepared for.
func (c *courier) send(r *route, change *event.Change) error {
	return c.sendProjected(r, r.projection.Apply(change))
}

// add puts the records of a projected change into the outbox. Its error may be a format.Refusal.
func (c *courier) add(r *route, projected *event.Change) (err error) {
	c.full, err = c.out.add(r.encoder, projected)
	if err == nil && r.lastRows != nil {
		c.noteSent(r, projected)
	}
	return err
}

// sendProjected is add that has a dead letter stand for a change that is refused, or halts.
func (c *courier) sendProjected(r *route, projected *event.Change) error {
	err := c.add(r, projected)
	if err == nil {
		return nil
	}
	refusal, refused := errors.AsType[*format.Refusal](err)
	if !refused {
		return err
	}
	r.deadLetters++
	if err := c.deadLetter(format.DeadLetter(projected, r.Topic, refusal), fmt.Sprint("A change to ", r.Name), refusal, &r.deadLetteredAt); err != nil {
		return err
	}
	// The old key can still be taken out of the topic.
	if projected.Before != nil && len(projected.Table.Key) > 0 {
		removal := *projected
		removal.Op, removal.WholeBefore, removal.Before, removal.After = event.Delete, false, make(event.Row, len(projected.Before)), nil
		for _, i := range projected.Table.Key {
			removal.Before[i] = projected.Before[i]
		}
		if projected.After == nil || !r.encoder.SameKey(projected.Before, projected.After) {
			return unlessRefused(c.add(r, &removal)) // if even its key is unfit, it was never in the topic
		}
	}
	return nil
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*format.Refusal](err)
	return refused
}

func unlessRefused(err error) error {
	if isRefusal(err) {
		return nil
	}
	return err
}

// deadLetter sends a letter in place of what was refused, or returns the halt. It tells of one a minute.
func (c *courier) deadLetter(letter format.SideRecord, what string, refusal *format.Refusal, toldAt *time.Time) error {
	letters := c.sides[connectors.DeadLetters]
	if letters == nil {
		halt := connectors.Block("%s cannot be sent: %s. Have any such limit raised, leave the column out or mend the transform, or set onBadRecord to dead-letter; "+
			"the stream then goes on from this change.", what, refusal.Reason)
		if !refusal.Passing {
			halt.Cause = ErrBadRecord
		}
		if refusal.Key != nil {
			halt.RowData = fmt.Sprintf("The row's key is %.200s.", refusal.Key)
		}
		return halt
	}
	if c.sendSide(connectors.DeadLetters, letter); time.Since(*toldAt) > time.Minute {
		*toldAt = time.Now()
		c.cp.tell(tenants.RecordDeadLettered, "%s could not be sent: %s. The topic %s names it, and any that follow.", what, refusal.Reason, letters.Topic.Name)
	}
	return nil
}

// sendSide does nothing if the spec does not ask for that side.
func (c *courier) sendSide(side connectors.MetadataKind, record format.SideRecord) {
	if s := c.sides[side]; s != nil {
		c.full = c.out.put(func(b *format.Batch) { b.AppendSide(s.Topic, s.Encode(record)) })
	}
}

// sendCopied gives a change that is no transaction's a place of its own.
func (c *courier) sendCopied(r *route, change *event.Change) error {
	if change.Op == event.Truncate && !c.course(r.Route).Truncates {
		c.cp.tell(tenants.ConnectorGap, "The copy of %s sends every row anew, but its transforms leave no way to take back what was sent before. Have its consumers start from empty.", r.Name)
		return nil
	}
	c.cp.Serial++
	change.Position.Index = c.cp.Serial
	return c.send(r, change)
}

// sendRow is sendCopied and then relieve.
func (c *courier) sendRow(r *route, change *event.Change, here func() checkpoint) error {
	if err := c.sendCopied(r, change); err != nil {
		return err
	}
	return c.relieve(here)
}

// current is relieve's here between two transactions, while no copy has a row to note.
func (c *courier) current() checkpoint { return c.cp }

// relieve waits while the outbox is full. here returns the checkpoint that is true of all that has been sent.
func (c *courier) relieve(here func() checkpoint) error {
	if !c.full {
		return nil
	}
	c.full = false
	return c.out.relieve(here)
}
