package transform

import (
	"cmp"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/internal/lib/expression"
)

// decision is what an expression makes of a record. The zero decision leaves the record as it is.
type decision struct {
	drop  bool
	topic string
}

// contentStep is a transform that filters or routes records by an expression.
type contentStep struct {
	tombstones connectors.Tombstones
	evaluate   func(expression.Record) (decision, error)
	// previous is the decision for the last record. For a tombstone, that record is its delete.
	previous decision
}

func newFilter(options connectors.Filter) (step, error) {
	condition, err := expression.Condition(options.Condition)
	if err != nil {
		return nil, err
	}
	s := &contentStep{tombstones: options.Tombstones}
	s.evaluate = func(r expression.Record) (decision, error) {
		holds, err := condition.Holds(r)
		return decision{drop: !holds}, err
	}
	return s.apply, nil
}

func newContentRouter(options connectors.ContentRoute) (step, error) {
	topicOf, err := expression.Text(options.Topic)
	if err != nil {
		return nil, err
	}
	s := &contentStep{tombstones: options.Tombstones}
	s.evaluate = func(r expression.Record) (decision, error) {
		topic, err := topicOf.Gives(r)
		return decision{topic: topic}, err
	}
	return s.apply, nil
}

func (s *contentStep) apply(d *Draft) (bool, error) {
	decided, err := s.decide(d)
	s.previous = decided
	if err != nil {
		return false, err
	}
	d.Topic = cmp.Or(decided.topic, d.Topic)
	return !decided.drop, nil
}

func (s *contentStep) decide(d *Draft) (decision, error) {
	hasNoValue := d.Value.IsNull()
	evaluatesTombstones := s.tombstones == connectors.EvaluateTombstones
	switch {
	case d.Op == event.Truncate: // It has no row to evaluate.
		return decision{}, nil
	case hasNoValue && s.tombstones == connectors.KeepTombstones:
		return decision{}, nil
	case hasNoValue && s.tombstones == connectors.DropTombstones:
		return decision{drop: true}, nil
	case d.followsDelete() && !evaluatesTombstones:
		return s.previous, nil
	case hasNoValue && !evaluatesTombstones: // An earlier step made this tombstone, so it has no delete to follow.
		return decision{}, nil
	default:
		return s.evaluate(expression.Record{Key: d.Key.JSON, Value: d.Value.JSON, Topic: d.Topic, Headers: d.headerTexts})
	}
}

func (d *Draft) headerTexts() map[string]string {
	texts := map[string]string{}
	for _, header := range d.Headers {
		texts[header.Name] = header.Value.Text()
	}
	return texts
}
