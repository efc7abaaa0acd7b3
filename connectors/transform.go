package connectors

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/internal/lib/expression"
	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Transform is one step that every table's records go through, in the list's order. It has one of its seven kinds.
type Transform struct {
	Topics       string `json:"topics,omitempty" minLength:"1" doc:"Only for records whose topic so far matches this regular expression."`
	ExceptTopics string `json:"exceptTopics,omitempty" minLength:"1" doc:"Not for records whose topic so far matches this regular expression."`

	Route     *Rewrite      `json:"route,omitempty" doc:"Renames topics."`
	Merge     *Merge        `json:"merge,omitempty" doc:"Sends many tables to one topic, and keeps their keys apart."`
	Flatten   *Flatten      `json:"flatten,omitempty" doc:"Has the row stand in place of the envelope."`
	ScalarKey *ScalarKey    `json:"scalarKey,omitempty" doc:"Has one field of the key stand in place of the key."`
	Outbox    *Outbox       `json:"outbox,omitempty" doc:"Turns the rows inserted into an outbox into its events."`
	Filter    *Filter       `json:"filter,omitempty" doc:"Keeps only some records."`
	RouteBy   *ContentRoute `json:"routeBy,omitempty" doc:"Chooses each record's topic by what it holds."`
}

// Merge is Debezium's ByLogicalTableRouter.
type Merge struct {
	Rewrite
	KeyField    string   `json:"keyField,omitempty" doc:"Added to the key, with the table's own topic. By default __dbz__physicalTableIdentifier."`
	KeyValue    *Rewrite `json:"keyValue,omitempty" doc:"Rewrites what keyField holds."`
	SharedKeys  bool     `json:"sharedKeys,omitempty" doc:"No two of the tables have a key in common, so nothing is added."`
	SchemaNames string   `json:"schemaNames,omitempty" enum:"none,avro,avro_unicode"`
}

// Flatten is Debezium's ExtractNewRecordState.
type Flatten struct {
	Deletes    DeleteMode   `json:"deletes,omitempty" enum:"tombstone,null-value,drop,rewrite,rewrite-with-tombstone"`
	AddFields  []AddedField `json:"addFields,omitempty" maxItems:"50"`
	AddHeaders []AddedField `json:"addHeaders,omitempty" maxItems:"50"`
	TopicField string       `json:"topicField,omitempty" doc:"A column that holds the record's topic."`
}

// DeleteMode is what a flattened delete becomes. The default is a tombstone.
type DeleteMode string

// The other modes.
const (
	NullDeletes             DeleteMode = "null-value"
	DropDeletes             DeleteMode = "drop"
	RewriteDeletes          DeleteMode = "rewrite"
	RewriteDeletesAndRemove DeleteMode = "rewrite-with-tombstone"
)

// Rewrites reports whether a delete keeps its row, and every row says whether it is deleted.
func (m DeleteMode) Rewrites() bool { return m == RewriteDeletes || m == RewriteDeletesAndRemove }

// DeletedField is where a rewritten row says so.
const DeletedField = "__deleted"

// AddedField names a value, and where it goes.
type AddedField struct {
	Field string `json:"field" minLength:"1"`
	As    string `json:"as,omitempty"`
}

// envelopeFields gives the fields of each part of the envelope.
var envelopeFields = [][]string{
	{"", "op", "ts_ms", "ts_us", "ts_ns", "before", "after", "source", "transaction"},
	{"transaction", "id", "total_order", "data_collection_order"},
	{"source", "version", "connector", "name", "ts_ms", "snapshot", "db", "sequence", "ts_us", "ts_ns", "schema", "table", "txId", "lsn", "xmin", "origin", "origin_lsn"},
}

// InEnvelope returns the part of the envelope that has the field, or "" for the envelope itself, and its name there.
func (f AddedField) InEnvelope() (part, name string, known bool) {
	if part, name, _ = strings.Cut(f.Field, "."); name == "" {
		part, name = "", part
	}
	for _, fields := range envelopeFields {
		if (part == "" || part == fields[0]) && slices.Contains(fields[1:], name) {
			return fields[0], name, true
		}
	}
	return part, name, part == "before" || part == "after"
}

// Flattened returns the name that Flatten gives it.
func (f AddedField) Flattened() string {
	return cmp.Or(f.As, "__"+strings.Replace(f.Field, ".", "_", 1))
}

// ScalarKey is Kafka's ExtractField, for keys.
type ScalarKey struct {
	Field string `json:"field,omitempty" doc:"By default the key's only field."`
}

// Outbox is Debezium's EventRouter. Its first six fields name columns.
type Outbox struct {
	ID        string `json:"id,omitempty" doc:"For the header id. By default id."`
	Key       string `json:"key,omitempty" doc:"By default aggregateid."`
	Payload   string `json:"payload,omitempty" doc:"By default payload."`
	RouteBy   string `json:"routeBy,omitempty" doc:"By default aggregatetype."`
	Timestamp string `json:"timestamp,omitempty" doc:"For the record's time."`
	Partition string `json:"partition,omitempty"`

	Topic            *Rewrite     `json:"topic,omitempty" doc:"From routeBy's value to the topic. By default outbox.event. and that value."`
	Headers          []AddedField `json:"headers,omitempty" maxItems:"50"`
	Fields           []AddedField `json:"fields,omitempty" maxItems:"50" doc:"Columns that stand beside the payload, in an object."`
	ExpandJSON       bool         `json:"expandJson,omitempty" doc:"Send a payload that is JSON as a document, and not as a string."`
	DropEmpty        bool         `json:"dropEmpty,omitempty" doc:"Leave nulls and empty arrays out of an expanded payload, as Debezium does."`
	TombstoneOnEmpty bool         `json:"tombstoneOnEmpty,omitempty" doc:"Send a tombstone for a payload that is null or blank."`
	RefuseUpdates    bool         `json:"refuseUpdates,omitempty" doc:"Take an update for a bad record, rather than pass over it."`
}

// WithDefaults fills what it leaves out.
func (o Outbox) WithDefaults() Outbox {
	o.ID, o.Key, o.Payload, o.RouteBy = cmp.Or(o.ID, "id"), cmp.Or(o.Key, "aggregateid"), cmp.Or(o.Payload, "payload"), cmp.Or(o.RouteBy, "aggregatetype")
	o.Topic = cmp.Or(o.Topic, &Rewrite{"(?<routedByValue>.*)", "outbox.event.${routedByValue}"})
	return o
}

// Filter keeps the records for which a condition holds.
type Filter struct {
	Condition  string     `json:"condition" example:"value.op != 'u'"`
	Tombstones Tombstones `json:"tombstones,omitempty" enum:"follow,keep,drop,evaluate"`
}

// ContentRoute sends a record to the topic that an expression gives. "" or null leaves it where it is.
type ContentRoute struct {
	Topic      string     `json:"topic" example:"'orders.' + key.region"`
	Tombstones Tombstones `json:"tombstones,omitempty" enum:"follow,keep,drop,evaluate"`
}

// Tombstones says what an expression does with one. By default it goes where its delete went.
type Tombstones string

// The other choices.
const (
	KeepTombstones     Tombstones = "keep"
	DropTombstones     Tombstones = "drop"
	EvaluateTombstones Tombstones = "evaluate"
)

// MaxTransforms bounds a spec's.
const MaxTransforms = 20

func validateTransforms(faults *field.Errors, transforms []Transform) {
	const longest = 64 << 10
	if text := jsonOf(transforms); len(transforms) > MaxTransforms || len(text) > longest || strings.Contains(text, `\u0000`) {
		faults.Add("transforms", "list up to %d, in up to %d bytes, without a NUL character", MaxTransforms, longest)
		return
	}
	varied := false
	for i, t := range transforms {
		at := fmt.Sprintf("transforms[%d]", i)
		if t.validate(faults, at); varied && t.Outbox != nil && t.Topics+t.ExceptTopics != "" {
			faults.Add(at, "put it before the transforms that choose topics by content: after them, nothing tells which table is the outbox")
		}
		varied = varied || t.RouteBy != nil || t.Flatten != nil && t.Flatten.TopicField != ""
	}
}

func (t Transform) validate(faults *field.Errors, at string) {
	for name, pattern := range map[string]string{".topics": t.Topics, ".exceptTopics": t.ExceptTopics} {
		_, err := WholeRegexp(pattern)
		faults.Check(at+name, err)
	}
	kinds := 0
	has := func(kind bool) bool {
		if kind {
			kinds++
		}
		return kind
	}
	if has(t.Route != nil) {
		t.Route.validate(faults, at+".route")
	}
	if has(t.Merge != nil) {
		t.Merge.validate(faults, at+".merge")
		t.Merge.KeyValue.validate(faults, at+".merge.keyValue")
	}
	if has(t.Flatten != nil) {
		for _, added := range slices.Concat(t.Flatten.AddFields, t.Flatten.AddHeaders) {
			if _, _, known := added.InEnvelope(); !known {
				faults.Add(at+".flatten", "the envelope has no field %.60q: name one like op, source.ts_ms, table or before.COLUMN", added.Field)
			}
		}
	}
	if has(t.Outbox != nil) {
		t.Outbox.Topic.validate(faults, at+".outbox.topic")
	}
	if has(t.Filter != nil) {
		_, err := expression.Condition(t.Filter.Condition)
		faults.Check(at+".filter.condition", err)
	}
	if has(t.RouteBy != nil) {
		_, err := expression.Text(t.RouteBy.Topic)
		faults.Check(at+".routeBy.topic", err)
	}
	if has(t.ScalarKey != nil); kinds != 1 {
		faults.Add(at, "give it one of route, merge, flatten, scalarKey, outbox, filter and routeBy, with {} if it needs no options")
	}
}

// fixedPart returns all of a list that decides a table's keys, values and topic, and so cannot change.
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
