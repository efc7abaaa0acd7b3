package dataplane

import (
	"log/slog"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/source/adapters"
	"github.com/headgate-cdc/headgate/internal/lib/egress"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
)

// Access is what it takes to act for a tenant. It holds no Kafka login of its own.
type Access struct {
	Kafka kafka.Cluster
	Keys  *secret.Keyring
	Guard egress.Guard
	// WithoutSizes says that Kafka does not tell the size of topics, so that no storage limit holds.
	WithoutSizes bool
}

// EngineConfig describes a stored connector to the engine, all but what it shares with others.
func (a Access) EngineConfig(t store.Tenant, writer store.KafkaUser, c store.Connector, layout connectors.ResolvedSpec, log *slog.Logger) (pipeline.Config, error) {
	spec, err := c.OpenSpec(a.Keys)
	if err != nil {
		return pipeline.Config{}, err
	}
	password, err := writer.OpenPassword(a.Keys)
	return pipeline.Config{
		Adapter:         adapters.For(spec.Source),
		Source:          spec.Source,
		Registry:        spec.Format.Registry,
		SchemaTopic:     t.Namespace().SchemaTopic(),
		Dial:            a.Guard.With(t.Networks).DialContext,
		Slot:            c.SlotName(),
		Publication:     c.PublicationName(),
		Resolved:        layout,
		Kafka:           a.Kafka.As(writer.Username, password),
		CheckpointTopic: c.ID.CheckpointTopic(t.Namespace()),
		Generation:      c.Generation,
		Epoch:           c.Epoch,
		Attach:          c.Attached,
		MaxRecordBytes:  int(t.Limits().MaxRecordBytes),
		BufferBytes:     pipeline.DefaultBufferBytes,
		Log:             log.With("tenant", t.Name, "connector", c.Name),
	}, err
}
