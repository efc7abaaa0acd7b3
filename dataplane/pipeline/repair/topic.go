package repair

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/avro"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/registry"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/verify"
)

// topicReader reads back the records of one comparable table. It is not safe for concurrent use.
type topicReader struct {
	env     *Environment
	table   *checkpoint.Table
	routing connectors.Routing
	epoch   int64
	// shared says that other tables may write to the topic too.
	shared  bool
	decoder *avro.Decoder
}

// newTopicReader returns one that lasts as long as ctx.
func newTopicReader(ctx context.Context, env *Environment, cp *checkpoint.Checkpoint, t *checkpoint.Table) topicReader {
	return topicReader{
		env:     env,
		table:   t,
		routing: env.Policy.Routing(t),
		epoch:   cp.Epoch,
		shared:  env.Policy.SharesTopic(cp, t),
		decoder: registry.Decoder(ctx, env.Registry, env.Policy.Spec().Format),
	}
}

// columns says how the rows of the table's records are read.
func (r topicReader) columns() *verify.Columns {
	t, readName := r.table, format.Options{Format: r.env.Policy.Spec().Format}.ReadName
	columns := &verify.Columns{}
	for _, c := range t.Sent(t.Columns) {
		columns.Add(readName(c.Name), c.ID, string(t.Defaults[c.ID]))
	}
	if flatten := r.routing.Flatten; flatten != nil {
		columns.Formerly(connectors.DeletedField, 0)
		for _, added := range flatten.AddFields {
			columns.Formerly(readName(added.Flattened()), 0)
		}
	}
	rules := t.Rules(nil)
	for name, id := range t.Former {
		// A record that still has a column which is hidden now must be replaced, under whichever name it has that.
		isHidden := func(c source.Column) bool { return c.ID == id && !rules.Keeps(c.Event()) }
		if !slices.ContainsFunc(t.Columns, isHidden) {
			columns.Formerly(readName(name), id)
		}
	}
	return columns
}

// read passes on the table's records, and reports whether the topic has lost any that still count.
func (r topicReader) read(ctx context.Context, visit func(verify.Record) error) (expired bool, err error) {
	truncated := map[int32]bool{}
	starts, err := r.env.ReadTopic(ctx, r.routing.Topic, func(raw *kgo.Record) error {
		value, err := r.decoder.JSON(raw.Value)
		if err != nil || !r.owns(raw, value) {
			return err
		}
		record := r.record(raw, value)
		if raw.Key == nil && record.IsTruncate() {
			truncated[raw.Partition] = true
		}
		return visit(record)
	})
	if err != nil {
		return false, fmt.Errorf("read topic: %w", err)
	}
	// Compaction loses no row, and nothing counts that precedes a truncate.
	for partition, start := range starts {
		if start > 0 && !r.table.Compact && !truncated[partition] {
			return true, nil
		}
	}
	return false, nil
}

func (r topicReader) record(raw *kgo.Record, value []byte) verify.Record {
	record := verify.Record{
		Partition: raw.Partition,
		Offset:    raw.Offset,
		Key:       raw.Key,
		Value:     value,
		Flat:      r.routing.Flatten != nil,
		ID:        header(raw, format.HeaderID),
		TxID:      header(raw, format.HeaderTxID),
	}
	if len(r.table.Choice.Mask) > 0 {
		id, ours := format.ParseRecordID(r.env.Source.Dialect(), record.ID, r.epoch)
		record.EarlierRules = !ours || r.table.RulesSince.Covers(id.Position)
	}
	return record
}

func header(r *kgo.Record, name string) []byte {
	for _, h := range slices.Backward(r.Headers) {
		if h.Key == name {
			return h.Value
		}
	}
	return nil
}

// owns reports whether a record is of our table. One that Debezium has written has no header that says so.
func (r topicReader) owns(raw *kgo.Record, value []byte) bool {
	if table := header(raw, format.HeaderTable); len(table) > 0 {
		return string(table) == r.table.Topic
	}
	if !r.shared {
		return true
	}
	from := connectors.Payload(value).Get("source")
	return connectors.TableName{Schema: from.Get("schema").Str, Name: from.Get("table").Str} == r.table.RoutedName
}

// keyJSON returns the JSON of a key's payload.
func (r topicReader) keyJSON(key []byte) string {
	decoded, _ := r.decoder.JSON(key) // A key that cannot be decoded is not shown.
	return connectors.Payload(decoded).Raw
}
