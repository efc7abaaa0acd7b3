package connectors

import (
	"cmp"
	"slices"
	"strings"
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

// DeletedField is the field in which a rewritten row says whether it is deleted.
const DeletedField = "__deleted"

// AddedField names a value, and where it goes.
type AddedField struct {
	Field string `json:"field" minLength:"1"`
	As    string `json:"as,omitempty"`
}

// envelopeParts lists the fields of each part of the envelope. The envelope itself has the name "".
// A field that is named without its part is looked for in this order.
var envelopeParts = []struct {
	name   string
	fields []string
}{
	{"", []string{"op", "ts_ms", "ts_us", "ts_ns", "before", "after", "source", "transaction"}},
	{"transaction", []string{"id", "total_order", "data_collection_order"}},
	{"source", []string{
		"version", "connector", "name", "ts_ms", "snapshot", "db", "sequence", "ts_us", "ts_ns", "schema", "table",
		"txId", "lsn", "xmin", "origin", "origin_lsn",
	}},
}

// InEnvelope returns the part of the envelope that has the field, or "" for the envelope itself, and its name there.
func (f AddedField) InEnvelope() (part, name string, known bool) {
	part, name, _ = strings.Cut(f.Field, ".")
	if name == "" {
		name = part
		part = ""
	}
	for _, candidate := range envelopeParts {
		mayBeThere := part == "" || part == candidate.name
		if mayBeThere && slices.Contains(candidate.fields, name) {
			return candidate.name, name, true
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

// WithDefaults fills what the outbox leaves out with Debezium's defaults.
func (o Outbox) WithDefaults() Outbox {
	o.ID = cmp.Or(o.ID, "id")
	o.Key = cmp.Or(o.Key, "aggregateid")
	o.Payload = cmp.Or(o.Payload, "payload")
	o.RouteBy = cmp.Or(o.RouteBy, "aggregatetype")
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

// Tombstones says what a filter or a route does with a tombstone. By default it goes where its delete went.
type Tombstones string

// The other choices.
const (
	KeepTombstones     Tombstones = "keep"
	DropTombstones     Tombstones = "drop"
	EvaluateTombstones Tombstones = "evaluate"
)
