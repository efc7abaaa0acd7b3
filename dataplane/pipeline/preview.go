package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/dataplane/transform"
)

// Preview returns the record that a copy would make of a table's first row. Of the Config it needs
// only the source, the publication, which need not exist, the layout's naming and MaxRecordBytes. Avro and text are shown as JSON.
func Preview(ctx context.Context, config Config, route connectors.Route) (preview connectors.Preview, err error) {
	db, err := pgdb.Open(config.Source, config.Dial)
	if err != nil {
		return preview, err
	}
	defer db.Close()
	captures, err := db.Captures(ctx, config.Publication, []uint32{route.OID})
	if err != nil {
		return preview, err
	}
	t, batch := table{Route: route, Identity: captures[route.OID].Key}, &format.Batch{}
	preview = connectors.Preview{Table: captures[route.OID].Name.String(), Topic: route.Topic, Empty: true}
	reader := replication.Reader{DB: db, Slot: "headgate_preview", Publication: config.Publication, MaxRecordBytes: config.MaxRecordBytes}
	options, err := config.plainOptions(db)
	if err != nil {
		return preview, err
	}
	if key, value := options.Format.Encodings(); key != "json" || value != "json" {
		options.Format.Encoding, options.Format.KeyEncoding = "json", ""
	}
	options.RoutedTopic = func(name string) (*format.Topic, error) {
		return &format.Topic{Name: config.Resolved.Confine(name), Partitions: math.MaxInt32}, nil
	}
	err = reader.View(ctx, route.OID, func(ctx context.Context, s *replication.Snapshot) error {
		rows, err := s.Copy(ctx, t.OID, t.Identity)
		if err != nil {
			return err
		}
		projection := transform.NewProjection(t.rules([]byte(rand.Text())), rows.Table())
		encoder := t.encoder(options, config.Resolved.Naming, projection.Table)
		if err := rows.Read(ctx, replication.Selection{Needs: projection.Needs, Where: route.Choice.Where, Limit: 1, AnyOrder: true}, func(row *event.Change) error {
			preview.Empty = false
			return encoder.Append(batch, projection.Apply(row), time.Now())
		}); err != nil || !preview.Empty {
			return err
		}
		blank := rows.Change(event.Read)
		blank.After = slices.Repeat(event.Row{{Form: event.Null}}, len(rows.Table().Columns))
		return unlessRefused(encoder.Append(batch, projection.Apply(blank), time.Now()))
	})
	if refusal, ok := errors.AsType[*format.Refusal](err); ok {
		err = connectors.Block("The first row of %s cannot be sent: %s.", preview.Table, refusal.Reason)
	}
	if err == nil && len(batch.Records) > 0 {
		preview.Topic, preview.Key, preview.Value = batch.Records[0].Topic.Name, batch.Bytes(batch.Records[0].Key), batch.Bytes(batch.Records[0].Value)
	}
	return preview, pgdb.Explain(err)
}
