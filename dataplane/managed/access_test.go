package managed

import (
	"log/slog"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
)

func TestPipelineGetsTheConnectorsSecretsAndNoOthers(t *testing.T) {
	keys, err := secret.NewKeyring(secret.NewEncryptionKey())
	if err != nil {
		t.Fatal(err)
	}
	spec := connectors.Spec{Source: connectors.Source{URL: "postgres://cdc:secret@127.0.0.1/shop", Slot: "debezium"}}
	var c store.Connector
	c.ID = "own"
	c.Spec = spec.Redacted()
	c.Source, err = store.SealSecrets(keys, c.ID, spec)
	if err != nil {
		t.Fatal(err)
	}
	tenant := store.Tenant{Name: "acme"}
	writer := store.KafkaUser{Username: "writer", Password: store.SealPassword(keys, "writer", "password")}
	access := Access{Keys: keys}
	log := slog.New(slog.DiscardHandler)

	config, err := access.PipelineConfig(tenant, writer, c, connectors.ResolvedSpec{}, log)
	if err != nil {
		t.Fatal(err)
	}
	if config.Source.URL != spec.Source.URL || config.Source.Slot != "debezium" || config.ID != c.ID {
		t.Errorf("got %s, the slot %s and the id %s", config.Source.URL, config.Source.Slot, config.ID)
	}

	c.ID = "other"
	if _, err := access.PipelineConfig(tenant, writer, c, connectors.ResolvedSpec{}, log); err == nil {
		t.Error("another connector's secrets were decrypted")
	}
}
