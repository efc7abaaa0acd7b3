package workflows

import (
	"log/slog"
	"testing"

	"go.temporal.io/sdk/worker"

	"github.com/headgate-cdc/headgate/internal/fixture"
	"github.com/headgate-cdc/headgate/internal/store"
)

// A change to a workflow's steps that fails this needs workflow.GetVersion.
func TestStoredHistoriesReplay(t *testing.T) {
	fixture.RequireFields[struct {
		Input    Input
		Job      Job
		Delivery store.Delivery
	}](t, "workflow-payloads")
	replayer := worker.NewWorkflowReplayer()
	registerWorkflows(replayer)
	fixture.Each(t, "histories/*.json", func(t *testing.T, path string, _ []byte) {
		if err := replayer.ReplayWorkflowHistoryFromJSONFile(slog.New(slog.DiscardHandler), path); err != nil {
			t.Error(err)
		}
	})
}
