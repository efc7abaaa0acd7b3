package debezium

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/expression"
)

// The Java packages of the transforms.
const (
	kafkaSMT    = "org.apache.kafka.connect.transforms."
	debeziumSMT = "io.debezium.transforms."
)

func (c *converter) readTransforms() {
	c.list("predicates") // Each is read by the transform that names it.
	names := c.list("transforms")
	if len(names) > connectors.MaxTransforms {
		c.refuse("transforms", "list up to %d", connectors.MaxTransforms)
		return
	}
	for _, name := range names {
		at := "transforms." + name + "."
		var t connectors.Transform
		switch class := c.need(at + "type"); class {
		case kafkaSMT + "RegexRouter":
			t.Route = c.rewrite(at+"regex", at+"replacement")
		case kafkaSMT + "ExtractField$Key":
			t.ScalarKey = &connectors.ScalarKey{Field: c.need(at + "field")}
		case kafkaSMT + "Filter":
			t.Filter = &connectors.Filter{Condition: "false", Tombstones: connectors.DropTombstones}
		case debeziumSMT + "ByLogicalTableRouter":
			t.Merge = c.merge(at, "")
		case debeziumSMT + "ToLogicalTopicRouter":
			t.Merge = c.merge(at, "__dbz__sourceIdentifier")
		case debeziumSMT + "ExtractNewRecordState", debeziumSMT + "UnwrapFromEnvelope":
			t.Flatten = c.flatten(at)
		case debeziumSMT + "outbox.EventRouter":
			t.Outbox = c.outbox(at)
		case debeziumSMT + "Filter":
			t.Filter = &connectors.Filter{}
			t.Topics = c.get(at + "topic.regex")
			t.Filter.Condition, t.Filter.Tombstones = c.script(at, "condition", expression.Condition)
		case debeziumSMT + "ContentBasedRouter":
			t.RouteBy = &connectors.ContentRoute{}
			t.Topics = c.get(at + "topic.regex")
			t.RouteBy.Topic, t.RouteBy.Tombstones = c.script(at, "topic.expression", expression.Text)
		default:
			c.refuse(at+"type", "use RegexRouter, ExtractField$Key, Filter, ByLogicalTableRouter, "+
				"ExtractNewRecordState, EventRouter or ContentBasedRouter; "+
				"a consumer can do the work of any other, but %s", otherWays)
		}
		c.readPredicate(at, &t)
		c.Spec.Transforms = append(c.Spec.Transforms, t)
	}
}

func (c *converter) readPredicate(at string, t *connectors.Transform) {
	name := c.get(at + "predicate")
	negated := c.flag(at+"negate", false)
	if name == "" {
		return
	}
	switch class := c.need("predicates." + name + ".type"); {
	case class == kafkaSMT+"predicates.TopicNameMatches" && negated:
		t.ExceptTopics = c.need("predicates." + name + ".pattern")
	case class == kafkaSMT+"predicates.TopicNameMatches" && t.Topics == "":
		t.Topics = c.need("predicates." + name + ".pattern")
	case class == kafkaSMT+"predicates.RecordIsTombstone" && !negated && c.get(at+"type") == kafkaSMT+"Filter":
		t.Filter.Condition = "true"
	default:
		c.refuse(
			at+"predicate",
			"use TopicNameMatches, without a topic.regex beside it, or RecordIsTombstone with Kafka's Filter; "+
				"a condition of Debezium's Filter can read headers",
		)
	}
}

func (c *converter) rewrite(regex, replacement string) *connectors.Rewrite {
	r := &connectors.Rewrite{Regex: c.need(regex), Replacement: c.need(replacement)}
	if _, err := r.Compile(); err != nil {
		c.refuse(regex, "%s", err)
	}
	return r
}

func (c *converter) merge(at, keyField string) *connectors.Merge {
	m := &connectors.Merge{
		Rewrite:     *c.rewrite(at+"topic.regex", at+"topic.replacement"),
		KeyField:    cmp.Or(c.get(at+"key.field.name"), keyField),
		SharedKeys:  !c.flag(at+"key.enforce.uniqueness", true),
		SchemaNames: strings.TrimPrefix(c.adjustment(at+"schema.name.adjustment.mode"), "none"),
	}
	if c.get(at+"key.field.regex") != "" {
		m.KeyValue = c.rewrite(at+"key.field.regex", at+"key.field.replacement")
	}
	return m
}

func (c *converter) flatten(at string) *connectors.Flatten {
	return &connectors.Flatten{
		TopicField: c.get(at + "route.by.field"),
		AddFields:  c.added(at + "add.fields"),
		AddHeaders: c.added(at + "add.headers"),
		Deletes:    c.deleteMode(at),
	}
}

// deleteModes translates the values of delete.tombstone.handling.mode.
var deleteModes = map[string]connectors.DeleteMode{
	"tombstone":              connectors.NullDeletes,
	"delete-to-tombstone":    "",
	"drop":                   connectors.DropDeletes,
	"rewrite":                connectors.RewriteDeletes,
	"rewrite-with-tombstone": connectors.RewriteDeletesAndRemove,
}

func (c *converter) deleteMode(at string) connectors.DeleteMode {
	mode := c.choice(at+"delete.tombstone.handling.mode",
		"tombstone", "delete-to-tombstone", "drop", "rewrite", "rewrite-with-tombstone")
	// Before 3.2, Debezium had these two properties in its place.
	older := c.choice(at+"delete.handling.mode", "none", "drop", "rewrite")
	keepsTombstones := !c.flag(at+"drop.tombstones", true)
	switch {
	case c.get(at+"delete.tombstone.handling.mode") != "":
	case older == "rewrite" && keepsTombstones:
		mode = "rewrite-with-tombstone"
	case keepsTombstones:
		mode = "delete-to-tombstone"
	case older != "none":
		mode = older
	}
	return deleteModes[mode]
}

func (c *converter) added(property string) (fields []connectors.AddedField) {
	prefix := c.get(property + ".prefix")
	if !c.config.has(property + ".prefix") {
		prefix = "__"
	}
	for _, entry := range c.list(property) {
		name, alias, _ := strings.Cut(entry, ":")
		added := connectors.AddedField{Field: name}
		if as := prefix + cmp.Or(alias, strings.Replace(name, ".", "_", 1)); as != added.Flattened() {
			added.As = as
		}
		fields = append(fields, added)
	}
	return fields
}

func (c *converter) outbox(at string) *connectors.Outbox {
	o := &connectors.Outbox{
		ID:               c.get(at + "table.field.event.id"),
		Key:              c.get(at + "table.field.event.key"),
		Payload:          c.get(at + "table.field.event.payload"),
		Timestamp:        c.get(at + "table.field.event.timestamp"),
		RouteBy:          c.get(at + "route.by.field"),
		ExpandJSON:       c.flag(at+"table.expand.json.payload", false),
		TombstoneOnEmpty: c.flag(at+"route.tombstone.on.empty.payload", false),
		RefuseUpdates:    c.choice(at+"table.op.invalid.behavior", "warn", "error", "fatal") == "fatal",
	}
	nulls := c.choice(at+"table.json.payload.null.behavior", "ignore", "optional_bytes")
	o.DropEmpty = o.ExpandJSON && nulls == "ignore"
	c.choice(at+"table.field.additional.missing", "error")
	regex := c.get(at + "route.topic.regex")
	replacement := c.get(at + "route.topic.replacement")
	if regex != "" || replacement != "" {
		usual := o.WithDefaults().Topic
		o.Topic = &connectors.Rewrite{Regex: cmp.Or(regex, usual.Regex), Replacement: cmp.Or(replacement, usual.Replacement)}
	}
	for _, entry := range c.list(at + "table.fields.additional.placement") {
		parts := append(strings.Split(entry, ":"), "", "")
		added := connectors.AddedField{Field: parts[0], As: parts[2]}
		switch strings.ToLower(parts[1]) {
		case "header":
			o.Headers = append(o.Headers, added)
		case "envelope":
			o.Fields = append(o.Fields, added)
		case "partition":
			o.Partition = added.Field
		default:
			c.refuse(
				at+"table.fields.additional.placement",
				"write each entry as column:header, column:envelope or column:partition, with :alias if it has one",
			)
		}
	}
	return o
}

// nullBranch matches a null in the last branch of a conditional. Scripts often have one, and CEL has no type for it.
var nullBranch = regexp.MustCompile(`:\s*null(\s*\)*\s*)$`)

// script reads a transform's script as CEL. Most conditions in Groovy or JavaScript are valid CEL too.
func (c *converter) script(
	at, property string,
	compile func(string) (expression.Expression, error),
) (string, connectors.Tombstones) {
	text := nullBranch.ReplaceAllString(c.need(at+property), ": ''$1")
	if _, err := compile(text); err != nil {
		c.refuse(at+property, "scripts are run as CEL: %s", err)
	}
	if c.get(at+"language") != "cel" {
		c.remark(
			at+property,
			"It is run as CEL, on the record's JSON: a decimal or bytes is a string there, "+
				"and reading a field of null is an error.",
		)
	}
	return text, connectors.Tombstones(c.choice(at+"null.handling.mode", "keep", "drop", "evaluate"))
}
