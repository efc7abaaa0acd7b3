package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/avro"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/registry"
	"github.com/headgate-cdc/headgate/dataplane/verify"
)

// topicReader reads back the records of one table that is comparable. It is not safe for concurrent use.
type topicReader struct {
	session *session
	table   *table
	course  connectors.Routing
	epoch   int64
	// shared says that other tables may write to the topic too.
	shared  bool
	decoder *avro.Decoder
}

func (s *session) newTopicReader(ctx context.Context, cp checkpoint, t *table) topicReader {
	course := s.course(t.Route)
	return topicReader{
		session: s, table: t, course: course, epoch: cp.Epoch, shared: sharesTopic(cp, s.course, t),
		decoder: registry.Decoder(ctx, s.registry, s.config.Resolved.Spec.Format),
	}
}

func sharesTopic(cp checkpoint, course func(connectors.Route) connectors.Routing, t *table) bool {
	own := course(t.Route).Topic
	return slices.ContainsFunc(*cp.tables, func(other *table) bool {
		topic := course(other.Route).Topic
		return other.Topic != t.Topic && (topic == own || topic == "")
	})
}

// columns says how the table's records are read.
func (r topicReader) columns() *verify.Columns {
	t, readName := r.table, format.Options{Format: r.session.config.Resolved.Spec.Format}.ReadName
	columns := &verify.Columns{}
	for _, c := range t.sent(t.Columns) {
		columns.Add(readName(c.Name), c.ID, string(t.Defaults[c.ID]))
	}
	if flatten := r.course.Flatten; flatten != nil {
		columns.Formerly(connectors.DeletedField, 0)
		for _, added := range flatten.AddFields {
			columns.Formerly(readName(added.Flattened()), 0)
		}
	}
	for name, id := range t.Former {
		// A record that still has a column which is hidden now must be replaced, under whichever name it has that.
		hidden := slices.ContainsFunc(t.Columns, func(c column) bool { return c.ID == id && !t.rules(nil).Keeps(c.event()) })
		if !hidden {
			columns.Formerly(readName(name), id)
		}
	}
	return columns
}

// read passes on the table's records, and reports whether the topic has lost any that still count.
func (r topicReader) read(ctx context.Context, visit func(verify.Record) error) (expired bool, err error) {
	config, truncated := r.session.config, map[int32]bool{}
	starts, err := config.Kafka.ReadTopic(ctx, r.course.Topic, config.Share.ReadRate, func(raw *kgo.Record) error {
		value, err := r.decoder.JSON(raw.Value)
		if err != nil || !r.owns(string(header(raw, format.HeaderTable)), value) {
			return err
		}
		record := verify.Record{
			Partition: raw.Partition, Offset: raw.Offset, Key: raw.Key, Value: value, Flat: r.course.Flatten != nil,
			ID: header(raw, format.HeaderID), TxID: header(raw, format.HeaderTxID),
		}
		if len(r.table.Choice.Mask) > 0 {
			position, _, ours := format.ParseID(record.ID, r.epoch)
			record.EarlierRules = !ours || position <= uint64(r.table.RulesSince)
		}
		if raw.Key == nil && record.IsTruncate() {
			truncated[raw.Partition] = true
		}
		return visit(record)
	})
	for partition, start := range starts {
		expired = expired || start > 0 && !r.table.Compact && !truncated[partition]
	}
	return expired, err
}

func header(r *kgo.Record, name string) []byte {
	for _, h := range slices.Backward(r.Headers) {
		if h.Key == name {
			return h.Value
		}
	}
	return nil
}

// owns reports whether a record is of our table. One of Debezium's has no header that says so.
func (r topicReader) owns(table string, value []byte) bool {
	if table != "" || !r.shared {
		return table == "" || table == r.table.Topic
	}
	from := connectors.Payload(value).Get("source")
	return connectors.TableName{Schema: from.Get("schema").Str, Name: from.Get("table").Str} == r.table.Table
}

// shownKey returns the JSON of a key's payload.
func (r topicReader) shownKey(key []byte) string {
	decoded, _ := r.decoder.JSON(key)
	return connectors.Payload(decoded).Raw
}

// awaitCommit waits until Kafka has all the records that a marked checkpoint stands for.
func (s *session) awaitCommit(ctx context.Context, cp checkpoint) error {
	for !s.status.holds(cp) {
		if !sleep(ctx, 5*time.Millisecond) {
			return ctx.Err()
		}
	}
	return nil
}

// flushToTopic waits until all that precedes the change at hand is in Kafka, and returns a reader of a table's records.
func (f *follower) flushToTopic(ctx context.Context, r *route) (topicReader, error) {
	f.cp.Serial++ // which tells this checkpoint from every earlier one
	cp := f.beforeChange()
	f.out.mark(cp, promptly)
	return f.session.newTopicReader(f.ctx, cp, r.table), f.session.awaitCommit(ctx, cp)
}

// beforeChange returns the checkpoint that is true of all that precedes the change at hand.
func (f *follower) beforeChange() checkpoint {
	if f.latest.Commit == uint64(f.txn.Commit) {
		return f.splitHere()
	}
	return f.cp
}
