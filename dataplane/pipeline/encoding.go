package pipeline

import (
	"context"
	"errors"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/registry"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/transform"
)

// formatOptions returns options for one goroutine, which last as long as ctx.
func (s *session) formatOptions(ctx context.Context) (format.Options, error) {
	options, err := s.config.plainOptions(s.db)
	options.Epoch = s.status.committed().Epoch
	options.Register = func(subject, schema string) (int32, error) {
		id, err := s.registry.Register(ctx, subject, schema)
		if errors.Is(err, registry.ErrFull) {
			err = &format.Refusal{Reason: err.Error()}
		}
		return id, err
	}
	if s.config.Resolved.Spec.Reroutes() {
		options.RoutedTopic = s.outlets(connectors.TopicRefusalLife)
	}
	return options, err
}

// plainOptions lacks all that needs Kafka or a registry.
func (c Config) plainOptions(db *pgdb.DB) (options format.Options, err error) {
	spec := c.Resolved.Spec
	options = format.Options{Name: c.Resolved.SourceName(), Database: db.Name(), MaxRecordBytes: c.MaxRecordBytes, Format: spec.Format}
	options.Register = func(string, string) (int32, error) { return 0, nil }
	if len(spec.Transforms) > 0 {
		options.Transforms, err = transform.NewChain(spec.Transforms)
	}
	return options, err
}

func (t *table) encoder(options format.Options, naming connectors.Naming, shape *event.Table) *format.Encoder {
	return format.NewEncoder(options, shape, &format.Topic{Name: t.Topic, Partitions: t.Partitions, Compact: t.Compact, Label: naming.Unconfined(t.Topic)})
}
