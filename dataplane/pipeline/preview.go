package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/transform"
)

// PreviewRequest describes a table of a connector that need not exist.
type PreviewRequest struct {
	// Adapter, Source and Dial are as in Config.
	Adapter        source.Opener
	Source         connectors.Source
	Dial           source.DialFunc
	Naming         connectors.Naming
	Route          connectors.Route
	MaxRecordBytes int
}

// Preview returns the record that a snapshot would make of a table's first row, or of nulls if it has none.
// Avro and text are shown as JSON, and hash masks have a salt of their own.
func Preview(ctx context.Context, request PreviewRequest) (connectors.Preview, error) {
	config := &Config{
		ID:             "preview",
		Adapter:        request.Adapter,
		Source:         request.Source,
		Dial:           request.Dial,
		Resolved:       connectors.ResolvedSpec{Naming: request.Naming},
		MaxRecordBytes: request.MaxRecordBytes,
	}
	src, err := config.openSource()
	if err != nil {
		return connectors.Preview{}, fmt.Errorf("open source: %w", err)
	}
	defer src.Close()

	t := &checkpoint.Table{}
	t.SetRoute(request.Route)
	reading, err := src.Catalog().Describe(ctx, source.CatalogRequest{Tables: []*source.Table{t.ForSource()}})
	if err != nil {
		return connectors.Preview{}, fmt.Errorf("describe table: %w", err)
	}
	now := reading.Tables[t.ID]
	t.Identity = now.Identity
	t.Capture = now.Capture

	p := previewer{config: config, table: t, preview: connectors.Preview{Table: now.Name.String(), Topic: t.Topic}}
	err = p.read(ctx, src)
	if refusal, ok := errors.AsType[*format.Refusal](err); ok {
		return p.preview, connectors.Block("The first row of %s cannot be sent: %s.", now.Name, refusal.Reason)
	}
	if errors.Is(err, source.ErrDropped) || errors.Is(err, source.ErrAltered) {
		return p.preview, connectors.Retry("The table %s has just been altered or dropped.", t.RoutedName)
	}
	return p.preview, err
}

type previewer struct {
	config  *Config
	table   *checkpoint.Table
	preview connectors.Preview
}

func (p *previewer) read(ctx context.Context, src source.Source) error {
	options, err := offlineOptions(p.config, src.Dialect())
	if err != nil {
		return err
	}
	if key, value := options.Format.Encodings(); key != "json" || value != "json" {
		options.Format.Encoding = "json"
		options.Format.KeyEncoding = ""
	}
	options.RoutedTopic = func(name string) (*format.Topic, error) {
		return &format.Topic{Name: p.config.Resolved.Confine(name), Partitions: math.MaxInt32}, nil
	}

	var records format.Batch
	err = src.Reader().View(ctx, p.table.ForSource(), nil, func(ctx context.Context, view source.View) error {
		return p.encodeFirstRow(ctx, view, options, &records)
	})
	if err != nil || len(records.Records) == 0 {
		return err
	}
	first := records.Records[0]
	p.preview.Topic = first.Topic.Name
	p.preview.Key = records.Bytes(first.Key)
	p.preview.Value = records.Bytes(first.Value)
	return nil
}

func (p *previewer) encodeFirstRow(
	ctx context.Context, view source.View, options format.Options, records *format.Batch,
) error {
	projection := transform.NewProjection(p.table.Rules([]byte(rand.Text())), view.Shape())
	encoder := p.table.NewEncoder(options, p.config.Resolved.Naming, projection.Table)
	p.preview.Empty = true
	firstRow := source.Selection{Needs: projection.Needs, Where: p.table.Choice.Where, Limit: 1, AnyOrder: true}
	err := view.Read(ctx, firstRow, func(row *event.Change) error {
		p.preview.Empty = false
		return encoder.Append(records, projection.Apply(row), time.Now())
	})
	if err != nil || !p.preview.Empty {
		return err
	}

	blank := view.NewChange(event.Read)
	blank.After = slices.Repeat(event.Row{{Form: event.Null}}, len(view.Shape().Columns))
	if err := encoder.Append(records, projection.Apply(blank), time.Now()); !format.IsRefusal(err) {
		return err
	}
	return nil
}
