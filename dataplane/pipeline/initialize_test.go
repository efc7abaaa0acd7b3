package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/dataplane/source/memory"
	"github.com/headgate-cdc/headgate/tenants"
)

// readOnly has a checkpoint, and panics at any attempt to write to it.
type readOnly struct {
	Destination
	records map[string][]byte
}

func (readOnly) Capabilities() Capabilities { return Capabilities{} }

func (d readOnly) ReadCheckpoint(context.Context) (map[string][]byte, error) { return d.records, nil }

func (readOnly) Close() {}

func TestInitializeLeavesACheckpointThatItCannotRead(t *testing.T) {
	for position, want := range map[string]string{
		`{"version":99,"position":{"of":"a later kind"}}`: "newer Headgate",
		`{"version":2,"position":"?","source":{}}`:        "read checkpoint",
	} {
		db := memory.New()
		db.Fault = func() error { return errors.New("the source was used before the checkpoint was judged") }
		destination := readOnly{records: map[string][]byte{
			"position": []byte(position),
			"setup":    []byte(`{"salt":"c2FsdA=="}`),
		}}
		config := Config{Adapter: db, Epoch: 1, Log: slog.New(slog.DiscardHandler)}
		config.OpenDestination = func(context.Context) (Destination, error) { return destination, nil }
		if err := Initialize(t.Context(), config, tenants.Written{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", position, err, want)
		}
	}
}
