package connectors

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/internal/lib/expression"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// MaxTransforms is how many transforms a spec may have.
const MaxTransforms = 20

func validateTransforms(faults *field.Errors, transforms []Transform) {
	const longest = 64 << 10
	text := jsonOf(transforms)
	if len(transforms) > MaxTransforms || len(text) > longest || strings.Contains(text, `\u0000`) {
		faults.Add("transforms", "list up to %d, in up to %d bytes, without a NUL character", MaxTransforms, longest)
		return
	}
	varied := false
	for i, t := range transforms {
		at := fmt.Sprintf("transforms[%d]", i)
		t.validate(faults, at)
		choosesByTopic := t.Topics != "" || t.ExceptTopics != ""
		if varied && t.Outbox != nil && choosesByTopic {
			faults.Add(
				at,
				"put it before the transforms that choose topics by content: after them, nothing tells which table is the outbox",
			)
		}
		varied = varied || t.routesByContent()
	}
}

func (t Transform) validate(faults *field.Errors, at string) {
	for name, pattern := range map[string]string{".topics": t.Topics, ".exceptTopics": t.ExceptTopics} {
		_, err := WholeRegexp(pattern)
		faults.Check(at+name, err)
	}
	if t.Route != nil {
		t.Route.validate(faults, at+".route")
	}
	if t.Merge != nil {
		t.Merge.validate(faults, at+".merge")
		t.Merge.KeyValue.validate(faults, at+".merge.keyValue")
	}
	if t.Flatten != nil {
		for _, added := range slices.Concat(t.Flatten.AddFields, t.Flatten.AddHeaders) {
			if _, _, known := added.InEnvelope(); !known {
				faults.Add(
					at+".flatten",
					"the envelope has no field %.60q: name one like op, source.ts_ms, table or before.COLUMN",
					added.Field,
				)
			}
		}
	}
	if t.Outbox != nil {
		t.Outbox.Topic.validate(faults, at+".outbox.topic")
	}
	if t.Filter != nil {
		_, err := expression.Condition(t.Filter.Condition)
		faults.Check(at+".filter.condition", err)
	}
	if t.RouteBy != nil {
		_, err := expression.Text(t.RouteBy.Topic)
		faults.Check(at+".routeBy.topic", err)
	}
	if t.countKinds() != 1 {
		faults.Add(
			at,
			"give it one of route, merge, flatten, scalarKey, outbox, filter and routeBy, with {} if it needs no options",
		)
	}
}

func (t Transform) countKinds() int {
	count := 0
	for _, isSet := range []bool{
		t.Route != nil, t.Merge != nil, t.Flatten != nil, t.ScalarKey != nil, t.Outbox != nil, t.Filter != nil,
		t.RouteBy != nil,
	} {
		if isSet {
			count++
		}
	}
	return count
}

// fixedPart returns the part of a list that decides a table's keys, values and topic, and so cannot change.
func fixedPart(transforms []Transform) string {
	fixed := slices.Clone(transforms)
	for i, t := range fixed {
		switch {
		case t.Filter != nil:
			fixed[i].Filter = &Filter{}
		case t.RouteBy != nil:
			fixed[i].RouteBy = &ContentRoute{}
		case t.Outbox != nil:
			fixed[i].Outbox = &Outbox{}
		}
	}
	return jsonOf(fixed)
}

func jsonOf(transforms []Transform) string {
	if len(transforms) == 0 {
		return ""
	}
	text, _ := json.Marshal(transforms)
	return string(text)
}
