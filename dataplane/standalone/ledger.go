package standalone

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
)

const (
	ledgerKey     = "run"
	ledgerVersion = 1
)

// ledger is what runs have made. Each thing is entered before it is made.
type ledger struct {
	Version int `json:"version"`
	// ID names the slot and the publication. It is random, so nothing of that name can be another's.
	ID connectors.ID `json:"id"`
	// Slot is the one that was last ready, which may have been taken over.
	Slot string `json:"slot,omitempty"`
	// Database is where they are, as a URL without secrets.
	Database string                  `json:"database"`
	Epoch    int64                   `json:"epoch"`
	Stage    stage                   `json:"stage"`
	Layout   connectors.ResolvedSpec `json:"layout"`
	Made     []string                `json:"made,omitempty"`
	// Removed has the routes of the tables that hid something and have left the layout.
	Removed []connectors.Route `json:"removed,omitempty"`
	// MaxRecordBytes is what the topics in Made accept.
	MaxRecordBytes int `json:"maxRecordBytes"`
	// Tables and Told are as an engine last left them: its tables' status, and the last notice shown.
	Tables []connectors.TableStatus `json:"tables,omitempty"`
	Told   int64                    `json:"told,omitempty"`
}

func (l ledger) ownSlot() string { return cmp.Or(l.Slot, l.ID.ObjectName()) }

type stage string

const (
	clearing     stage = "clearing" // the last epoch's slot and publication have yet to go
	provisioning stage = ""
	ready        stage = "ready"
)

func (r *runner) load(ctx context.Context) error {
	text, err := r.target.load(ctx, ledgerKey)
	if err != nil || text == nil {
		return err
	}
	if err = json.Unmarshal(text, &r.ledger); r.ledger.Version > ledgerVersion {
		return errors.New("the connector's state was written by a newer Headgate: upgrade")
	}
	return err
}

// save fences any engine, so ours must have ended.
func (r *runner) save(ctx context.Context) error {
	r.ledger.Version = ledgerVersion
	text, err := json.Marshal(r.ledger)
	if err != nil {
		return err
	}
	return r.target.save(ctx, kafka.Entry{Key: ledgerKey, Value: text})
}

// target is where records and state go.
type target interface {
	// load returns nil if there is no such entry.
	load(ctx context.Context, key string) ([]byte, error)
	save(ctx context.Context, entry kafka.Entry) error
	// configure points an engine at it.
	configure(config *pipeline.Config)
	// adoptable is broker.Admin's.
	adoptable(ctx context.Context, src connectors.Source) (map[string]connectors.ExistingTopic, error)
	// missing returns those of a layout's topics that have to be made.
	missing(ctx context.Context, layout connectors.ResolvedSpec) ([]string, error)
	// ensure makes or configures some of a layout's topics.
	ensure(ctx context.Context, layout connectors.ResolvedSpec, names []string) error
	// erase deletes some topics, and then the state.
	erase(ctx context.Context, topics []string) error
	// failure yields an error once nothing more can ever be sent.
	failure() <-chan error
	close()
}
