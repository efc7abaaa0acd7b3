package relay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/avro"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/postgres"
	"github.com/headgate-cdc/headgate/dataplane/registry"
	"github.com/headgate-cdc/headgate/dataplane/transform"
	"github.com/headgate-cdc/headgate/dataplane/verify"
	"github.com/headgate-cdc/headgate/internal/source"
	"github.com/headgate-cdc/headgate/tenants"
)

// comparer is one comparison of one table.
type comparer struct {
	*steward
	topic   string
	pruning bool
	room    *int

	table   *table
	barrier checkpoint
	result  connectors.TableVerification
	decoder *avro.Decoder
	// wrong has each key to be mended. overflowed says that there are more.
	wrong      map[string]format.Orphan
	wrongBytes int
	overflowed bool
}

func (c *comparer) cannot(format string, args ...any) {
	c.result.State, c.result.Note = connectors.Inconclusive, fmt.Sprintf(format, args...)
}

// passed waits until all that a snapshot sees is in Kafka, and takes the table as it is by then.
func (c *comparer) passed(v source.Visibility) (salt []byte, err error) {
	if err := c.call(v.Position, func() {
		c.table, salt = c.cp.table(c.topic), c.cp.setup.Salt
		c.out.mark(c.cp, promptly)
		c.barrier = c.cp
	}); err != nil {
		return nil, err
	}
	for !c.session.status.holds(c.barrier) {
		if !sleep(c.ctx, 10*time.Millisecond) {
			return nil, c.ctx.Err()
		}
	}
	return salt, nil
}

func (c *comparer) compare() error {
	salt, err := c.passed(source.Visibility{})
	if err != nil {
		return err
	}
	course := c.course(c.table.Route)
	c.decoder, c.result = registry.Decoder(c.ctx, c.session.registry, c.options.Format), connectors.TableVerification{Table: c.table.Name.String(), Topic: course.Topic}
	switch {
	case !course.Mirrors || course.Flatten != nil && !c.table.keyed():
		c.cannot("Its transforms or its encoding make records that do not stand for its rows.")
	case !c.canRead:
		c.cannot("Its records do not go to Kafka, and cannot be read back.")
	case c.table.Damage >= unkeyed:
		c.cannot("%s", c.table.Stale)
	case c.table.Copy != nil && c.table.Copy.Owed && !c.pruning:
		c.cannot("Its copy has not ended.")
	}
	if c.result.Note != "" {
		return nil
	}
	select {
	case comparisons <- struct{}{}:
		defer func() { <-comparisons }()
	case <-c.ctx.Done():
		return c.ctx.Err()
	}

	const tries = 5
	for try := 1; ; try++ {
		switch err := c.compareOnce(salt); {
		case errors.Is(err, postgres.ErrContended) && try < tries:
			sleep(c.ctx, time.Second)
			continue
		case errors.Is(err, postgres.ErrContended):
			c.cannot("It gave way %d times to statements that needed a lock on the table.", tries)
		case errors.Is(err, postgres.ErrDropped) || errors.Is(err, errNoOrder):
			c.cannot("The table or its key is gone.")
		case errors.Is(err, verify.ErrTooLarge):
			c.cannot("Its keys would take more than %s of the worker's disk.", tenants.Size(verify.MaxSpoolBytes))
		case err != nil && c.ctx.Err() == nil && !c.pruning: // the stream has no need to stop for it
			c.session.config.Log.WarnContext(c.ctx, "verification failed", "error", err)
			_, reason := connectors.Explain(err)
			c.cannot("The comparison failed; ask for it again. %s", reason)
		default:
			return err
		}
		return nil
	}
}

func (c *comparer) compareOnce(salt []byte) error {
	var comparison *verify.Comparison
	defer func() {
		if comparison != nil {
			comparison.Close()
		}
	}()
	if err := c.session.reader.View(c.ctx, c.table.OID, func(ctx context.Context, s *postgres.Snapshot) error {
		return c.readTable(ctx, s, salt, &comparison)
	}); err != nil {
		return err
	}
	// Twice, for a record from before the point can hold a value looked up after it. The change that made that value must be there too.
	for range 2 {
		now, err := source.ReadVisibility(c.ctx, c.session.db.Catalog())
		if err == nil {
			_, err = c.passed(now)
		}
		if err != nil {
			return err
		}
	}
	expired, err := c.readTopic(comparison)
	if err != nil {
		return err
	}
	return c.judge(comparison, expired)
}

// readTopic reports whether the topic has lost records that count.
func (c *comparer) readTopic(comparison *verify.Comparison) (expired bool, err error) {
	course := c.course(c.table.Route)
	if comparison.Flat = course.Flatten != nil; comparison.Flat {
		comparison.Formerly(connectors.DeletedField, 0)
		for _, added := range course.Flatten.AddFields {
			comparison.Formerly(c.options.ReadName(added.Flattened()), 0)
		}
	}
	for name, id := range c.table.Former {
		comparison.Formerly(c.options.ReadName(name), id)
	}
	for _, column := range c.table.sent(c.table.Columns) {
		comparison.Formerly(c.options.ReadName(column.Name), column.ID)
	}
	shared := slices.ContainsFunc(*c.barrier.tables, func(other *table) bool {
		topic := c.course(other.Route).Topic
		return other.Topic != c.topic && (topic == course.Topic || topic == "")
	})
	starts, err := c.session.config.Kafka.ReadTopic(c.ctx, course.Topic, c.session.config.Share.ReadRate, func(r *kgo.Record) error {
		value, err := c.decoder.JSON(r.Value)
		if err != nil || !c.owns(string(header(r, format.HeaderTable)), value, shared) {
			return err
		}
		return comparison.AddRecord(verify.Record{Partition: r.Partition, Offset: r.Offset, Key: r.Key, Value: value, ID: header(r, format.HeaderID), TxID: header(r, format.HeaderTxID)})
	})
	for partition, start := range starts {
		expired = expired || start > 0 && !c.table.Compact && !comparison.Truncated(partition)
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
func (c *comparer) owns(table string, value []byte, shared bool) bool {
	if table != "" || !shared {
		return table == "" || table == c.topic
	}
	from := connectors.Payload(value).Get("source")
	return connectors.TableName{Schema: from.Get("schema").Str, Name: from.Get("table").Str} == c.table.Table
}

func (c *comparer) readTable(ctx context.Context, s *postgres.Snapshot, salt []byte, comparison **verify.Comparison) error {
	table, err := s.Copy(ctx, c.table.OID, c.table.Identity)
	if err != nil {
		return err
	}
	projection := transform.NewProjection(c.table.rules(salt), table.Table())
	if projection.Lacks != "" {
		return errNoOrder
	}
	columns := map[string]int16{}
	for _, column := range projection.Table.Columns {
		columns[c.options.ReadName(column.Name)] = column.ID
	}
	*comparison = verify.New(verify.Point{Position: uint64(cmp.Or(s.Replayed, s.Position)), Epoch: c.barrier.Epoch, Misses: s.Misses}, columns, c.table.keyed())
	options, err := c.session.formatOptions(ctx)
	if err != nil {
		return err
	}
	encoder := c.table.encoder(options, c.naming, projection.Table)
	encoder.KeepKeySchema(c.table.KeySchema)
	var key, row []byte
	return table.Read(ctx, postgres.Selection{Needs: projection.Needs, AnyOrder: true}, func(change *event.Change) error {
		after := projection.Apply(change).After
		key, row = encoder.AppendKey(key[:0], after), encoder.AppendRow(row[:0], after)
		if len(key) == 0 && c.table.keyed() && c.options.Format.UsesAvro() {
			return connectors.Retry("The schema of its key could not be registered.")
		}
		return (*comparison).AddRow(key, row)
	})
}

func (c *comparer) judge(comparison *verify.Comparison, expired bool) error {
	r := &c.result
	if expired && !c.table.keyed() {
		c.cannot("The topic's oldest records have expired, and without a key the rest cannot be matched to rows.")
		return nil
	}
	counts, ambiguous, err := comparison.Finish(expired, func(fault verify.Fault, key string, partition int32) {
		if !c.table.keyed() {
			return
		}
		decoded, _ := c.decoder.JSON([]byte(key))
		shown := connectors.Payload(decoded).Raw
		if list := [...]*[]json.RawMessage{&r.MissingKeys, &r.ExtraKeys, &r.DifferentKeys}[fault]; len(*list) < listedKeys && len(shown) < *c.room && json.Valid([]byte(shown)) {
			*list, *c.room = append(*list, json.RawMessage(shown)), *c.room-len(shown)
		}
		if c.overflowed = c.wrongBytes > mendedBytes; c.wrong != nil && !c.overflowed {
			c.wrong[key], c.wrongBytes = format.Orphan{JSON: shown, Partition: partition}, c.wrongBytes+len(key)+len(shown)+96
		}
	})
	r.Counts, r.State = counts, connectors.Equal
	switch {
	case ambiguous:
		c.cannot("Some rows share a key, so the topic cannot stand for them.")
	case counts.Unjudged > 0:
		c.cannot("The topic's oldest records have expired, so the rows that it lacks cannot be judged. A snapshot would send them again.")
	case counts.Missing > 0 && c.spec.Snapshot.Mode == connectors.SnapshotNever:
		r.Note = "Since snapshot.mode is never, rows older than the connector are missing."
	}
	if counts.Differences() > 0 {
		r.State = connectors.Different
	}
	return err
}

// repair reports whether the keys that were found wrong are mended in Kafka.
func (c *comparer) repair() (bool, error) {
	if len(c.table.Identity) == 0 {
		c.result.Note = "Without a primary key, single rows cannot be sent again. Ask for a snapshot."
		return false, nil
	}
	m := &mending{topic: c.topic, keys: c.wrong, done: make(chan bool, 1)}
	if err := c.call(0, func() { c.mending = m }); err != nil {
		return false, err
	}
	select {
	case mended := <-m.done:
		if m.refused && !c.pruning {
			mended, c.result.Note = false, "Some of its rows cannot be sent, and are named in the topic of dead letters. The rest was repaired."
		}
		_, err := c.passed(source.Visibility{})
		return mended, err
	case <-c.ctx.Done():
		return false, c.ctx.Err()
	}
}
