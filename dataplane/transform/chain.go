package transform

import (
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// Draft is a record before it has bytes.
type Draft struct {
	// Topic is not yet confined to the tenant's namespace.
	Topic string
	// Op is 0 for a tombstone.
	Op         event.Op
	Key, Value schema.Datum
	Headers    []Header
	// Bare says that Value is no longer an envelope.
	Bare bool
	// Partition is negative, and Millis 0, unless a transform has chosen them.
	Partition, Millis int64
}

// Header is a header of a Draft.
type Header struct {
	Name  string
	Value schema.Datum
}

// step reports whether the record goes on. Its error follows the step's name in a sentence, and holds no row data.
type step func(*Draft) (bool, error)

// Chain is a spec's transforms. It is not safe for concurrent use.
type Chain struct {
	steps   []step
	applies []func(topic string) bool
}

// NewChain takes valid transforms.
func NewChain(transforms []connectors.Transform) (*Chain, error) {
	p := &Chain{}
	for i, t := range transforms {
		next, err := newStep(i, t)
		if err != nil {
			return nil, fmt.Errorf("transforms[%d]: %w", i, err)
		}
		p.steps, p.applies = append(p.steps, next), append(p.applies, t.Applies())
	}
	return p, nil
}

func newStep(place int, t connectors.Transform) (step, error) {
	switch {
	case t.Route != nil:
		return route(t.Route)
	case t.Merge != nil:
		return merge(place, *t.Merge)
	case t.Flatten != nil:
		return (&flattener{place: place, Flatten: *t.Flatten}).apply, nil
	case t.ScalarKey != nil:
		return scalarKey(t.ScalarKey.Field), nil
	case t.Outbox != nil:
		return newOutbox(place, t.Outbox.WithDefaults())
	case t.Filter != nil:
		return filter(*t.Filter)
	default:
		return routeByContent(*t.RouteBy)
	}
}

// Apply changes a draft, and reports whether it is sent. A tombstone must come just after its delete.
// The error says why the record cannot be sent, and holds no row data.
func (p *Chain) Apply(d *Draft) (bool, error) {
	for i, step := range p.steps {
		if !p.applies[i](d.Topic) {
			continue
		}
		if kept, err := step(d); err != nil {
			return false, fmt.Errorf("transforms[%d] %w", i, err)
		} else if !kept {
			return false, nil
		}
	}
	return true, nil
}

// withMember returns a JSON object with one more member.
func withMember(object, name, value string) string {
	return string(jsontext.Separate([]byte(object[:len(object)-1]))) + jsontext.Quote(name) + ":" + value + "}"
}
