// Package transform changes what a connector sends, at two stages.
//
// A Projection applies a table's column list and masks to change events, before they are encoded. A Chain applies
// the spec's transforms, which correspond to Kafka Connect's single message transforms, to Drafts of records.
package transform

import (
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// Draft is a record that has not been serialized yet.
type Draft struct {
	// Topic is not yet confined to the tenant's namespace.
	Topic string
	// Op is 0 for the tombstone that follows a delete.
	Op         event.Op
	Key, Value schema.Datum
	Headers    []Header
	// Bare says that Value is no longer an envelope.
	Bare bool
	// Partition is negative, and Millis 0, unless a transform has chosen them.
	Partition, Millis int64
}

// followsDelete reports whether the draft is a delete's tombstone, rather than a change of its own.
func (d *Draft) followsDelete() bool { return d.Op == 0 }

// Header is a header of a Draft.
type Header struct {
	Name  string
	Value schema.Datum
}

// step applies one transform, and reports whether the record is kept.
// Its error completes a sentence that begins with the transform's name, and holds no row data.
type step func(*Draft) (kept bool, err error)

func missingColumn(name string) error { return fmt.Errorf("finds no column %q", name) }

// Chain applies a spec's transforms in order. It is not safe for concurrent use.
type Chain struct {
	steps []conditionalStep
}

type conditionalStep struct {
	appliesTo func(topic string) bool
	apply     step
}

// NewChain compiles transforms, which must have been validated.
func NewChain(transforms []connectors.Transform) (*Chain, error) {
	chain := &Chain{}
	for i, t := range transforms {
		apply, err := newStep(i, t)
		if err != nil {
			return nil, fmt.Errorf("transforms[%d]: %w", i, err)
		}
		chain.steps = append(chain.steps, conditionalStep{appliesTo: t.Applies(), apply: apply})
	}
	return chain, nil
}

func newStep(index int, t connectors.Transform) (step, error) {
	switch {
	case t.Route != nil:
		return newRouter(t.Route)
	case t.Merge != nil:
		return newMerger(index, *t.Merge)
	case t.Flatten != nil:
		f := &flattener{index: index, options: *t.Flatten}
		return f.apply, nil
	case t.ScalarKey != nil:
		return newScalarKey(t.ScalarKey.Field), nil
	case t.Outbox != nil:
		return newOutboxRouter(index, t.Outbox.WithDefaults())
	case t.Filter != nil:
		return newFilter(*t.Filter)
	default:
		return newContentRouter(*t.RouteBy)
	}
}

// Apply changes a draft, and reports whether it is sent. A tombstone must come just after its delete.
// The error says why the record cannot be sent, and holds no row data.
func (c *Chain) Apply(d *Draft) (bool, error) {
	for i, step := range c.steps {
		if !step.appliesTo(d.Topic) {
			continue
		}
		kept, err := step.apply(d)
		if err != nil {
			return false, fmt.Errorf("transforms[%d] %w", i, err)
		}
		if !kept {
			return false, nil
		}
	}
	return true, nil
}

// withMember returns a JSON object with one more member.
func withMember(object, name, value string) string {
	unclosed := object[:len(object)-1]
	return string(jsontext.Separate([]byte(unclosed))) + jsontext.Quote(name) + ":" + value + "}"
}
