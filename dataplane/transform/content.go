package transform

import (
	"cmp"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/internal/lib/expression"
)

// verdict is what an expression makes of a record. An empty topic is the one that it has.
type verdict struct {
	dropped bool
	topic   string
}

func filter(f connectors.Filter) (step, error) {
	condition, err := expression.Condition(f.Condition)
	return byContent(f.Tombstones, func(r expression.Record) (verdict, error) {
		holds, err := condition.Holds(r)
		return verdict{dropped: !holds}, err
	}), err
}

func routeByContent(c connectors.ContentRoute) (step, error) {
	choice, err := expression.Text(c.Topic)
	return byContent(c.Tombstones, func(r expression.Record) (v verdict, err error) {
		v.topic, err = choice.Gives(r)
		return v, err
	}), err
}

// byContent lets every truncate through, since it has no row to judge.
func byContent(tombstones connectors.Tombstones, judge func(expression.Record) (verdict, error)) step {
	var ofDelete verdict
	return func(d *Draft) (_ bool, err error) {
		var v verdict
		switch isTombstone := d.Value.IsNull(); {
		case d.Op == event.Truncate || isTombstone && tombstones == connectors.KeepTombstones:
		case isTombstone && tombstones == connectors.DropTombstones:
			v.dropped = true
		case d.Op == 0 && tombstones != connectors.EvaluateTombstones:
			v = ofDelete
		case isTombstone && tombstones != connectors.EvaluateTombstones: // which an earlier step has made, and which follows nothing
		default:
			v, err = judge(expression.Record{Key: d.Key.JSON, Value: d.Value.JSON, Topic: d.Topic, Headers: d.headerTexts})
		}
		ofDelete, d.Topic = v, cmp.Or(v.topic, d.Topic)
		return !v.dropped, err
	}
}

func (d *Draft) headerTexts() map[string]string {
	texts := map[string]string{}
	for _, header := range d.Headers {
		texts[header.Name] = header.Value.Text()
	}
	return texts
}
