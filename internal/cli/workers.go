package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/connectors"
)

var workerList = listing[connectors.Worker]{
	header: []string{"HOST", "STATE", "CONNECTORS", "TENANTS", "VERSION", "STARTED", "ID"},
	empty:  "No worker is running. `headgate worker` starts one.",
	row: func(w connectors.Worker) []string {
		state := "silent"
		if w.Live {
			state = "live"
		}
		return []string{w.Host, state, count(w.Connectors), count(w.Tenants), w.Version, relativeTime(&w.StartedAt), w.ID}
	},
}

func newWorkersCommand(env *environment) *cobra.Command {
	list := func(ctx context.Context, _ []string) error {
		workers, err := env.api.Workers(ctx)
		if err != nil {
			return err
		}
		return workerList.show(env.console, workers)
	}
	return env.command(list, "workers", "List the workers", "headgate workers")
}
