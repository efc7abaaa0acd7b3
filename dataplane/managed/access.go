// Package managed turns a connector's rows in the control database into what it takes to run it. The worker and the
// workflows both use it. It is apart from package provision, which must work without the control database.
package managed

import (
	"fmt"
	"log/slog"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/provision"
	"github.com/headgate-cdc/headgate/dataplane/source"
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

// Connector decrypts a connector's secrets, and confines its connections to what its tenant may reach.
func (a Access) Connector(t store.Tenant, c store.Connector) (provision.Connector, error) {
	spec, err := c.OpenSpec(a.Keys)
	if err != nil {
		return provision.Connector{}, fmt.Errorf("decrypt spec: %w", err)
	}
	return provision.Connector{
		ID:      c.ID,
		Epoch:   c.Epoch,
		Spec:    spec,
		Adapter: adapters.For(spec.Source),
		Dial:    a.Guard.With(t.Networks).DialContext,
	}, nil
}

// Objects lists what a connector's present epoch needs on its database. That takes none of its secrets.
func Objects(c store.Connector) []source.Object {
	return adapters.For(c.Spec.Source).Objects(c.Spec.Source, c.ID, c.Epoch)
}

// PipelineConfig describes a stored connector to the pipeline. The caller adds the quotas that it shares with others.
func (a Access) PipelineConfig(
	t store.Tenant, writer store.KafkaUser, c store.Connector, resolved connectors.ResolvedSpec, log *slog.Logger,
) (pipeline.Config, error) {
	opened, err := a.Connector(t, c)
	if err != nil {
		return pipeline.Config{}, err
	}
	password, err := writer.OpenPassword(a.Keys)
	if err != nil {
		return pipeline.Config{}, fmt.Errorf("decrypt Kafka password: %w", err)
	}
	config := opened.PipelineConfig(resolved)
	config.Kafka = a.Kafka.As(writer.Username, password)
	config.SchemaTopic = t.Namespace().SchemaTopic()
	config.CheckpointTopic = c.ID.CheckpointTopic(t.Namespace())
	config.Generation = c.Generation
	config.Attach = c.Attached
	config.MaxRecordBytes = int(t.Limits().MaxRecordBytes)
	config.Log = log.With("tenant", t.Name, "connector", c.Name)
	return config, nil
}
