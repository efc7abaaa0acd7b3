package dataplane

import (
	"log/slog"

	"github.com/headgate-cdc/headgate/dataplane/engine"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/egress"
	"github.com/headgate-cdc/headgate/internal/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

const maxBufferBytes = 8 * tenants.MiB

// Access is what it takes to act for a tenant. It holds no Kafka login of its own.
type Access struct {
	Brokers []string
	Keys    *secret.Keyring
	Guard   egress.Guard
}

// EngineConfig describes a stored connector to the engine.
func (a Access) EngineConfig(t store.Tenant, c store.Connector, log *slog.Logger) (engine.Config, error) {
	ns, limits := t.Namespace(), t.Limits()
	source, err := c.OpenSource(a.Keys)
	if err != nil {
		return engine.Config{}, err
	}
	password, err := store.OpenPassword(a.Keys, ns.Writer(), t.WriterPassword)
	return engine.Config{
		Name:            t.Name + c.Spec.Topics.Delimiter + c.Name,
		Source:          source,
		Dial:            a.Guard.DialContext,
		Slot:            c.ID.ObjectName(),
		Publication:     c.PublicationName(),
		Kafka:           kafka.Cluster{Brokers: a.Brokers, User: ns.Writer(), Password: password},
		CheckpointTopic: c.ID.CheckpointTopic(ns),
		Generation:      c.Generation,
		MaxRecordBytes:  int(limits.MaxRecordBytes),
		// At most a second's quota, so that the broker's throttling slows a commit and never times it out.
		BufferBytes: int(min(maxBufferBytes, limits.WriteBytesPerSecond)),
		Log:         log.With("tenant", t.Name, "connector", c.Name),
	}, err
}
