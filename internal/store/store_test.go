package store

import (
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/fixture"
	"github.com/headgate-cdc/headgate/internal/webhook"
	"github.com/headgate-cdc/headgate/tenants"
)

// The fields here have the names under which 0.1.0 listed them.
func TestStoredColumnsKeepTheirFields(t *testing.T) {
	fixture.RequireFields[struct {
		Overrides    tenants.Overrides
		Namespace    tenants.Namespace
		Layout       connectors.ResolvedSpec // with the spec
		Denial       connectors.TopicRefusal
		Connect      connectors.ConnectView
		Slot         connectors.SlotReading
		Watch        connectors.SlotWatch
		Copy         connectors.CopyProgress
		Table        connectors.TableStatus
		Skipped      connectors.SkippedTable
		Order        connectors.Command
		Verification connectors.Verification
		Secrets      connectors.Secrets
		Target       webhook.Target
	}](t, "control-database", "Layout.routes[].oid", "Layout.signalTable") // TableID reads these as numbers too.
}

// Open does not connect, so these URLs are only parsed.
func TestRemoteDatabaseURLMustChooseTLS(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	for url, want := range map[string]bool{
		"postgres://u@db.invalid/d":                 false,
		"postgres://u@db.invalid/d?sslmode=disable": true,
		"postgres://u@localhost/d":                  true,
		"host=/run/postgresql":                      true,
	} {
		store, err := Open(url)
		if err == nil {
			store.Close()
		}
		if (err == nil) != want {
			t.Errorf("%s: %v", url, err)
		}
	}
}
