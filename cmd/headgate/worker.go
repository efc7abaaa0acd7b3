package main

import (
	"context"
	"sync"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/dataplane"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

func workerCommand() *cobra.Command {
	var options sharedOptions
	var monitoring monitorOptions
	bufferMemory := dataplane.UsualBufferMemory
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run the data plane: stream a share of the connectors",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return monitoring.run(cmd.Context(), func(ctx context.Context, m *monitor) error {
				return runWorker(ctx, options, bufferMemory, m)
			})
		},
	}
	options.addFlags(cmd)
	monitoring.addFlags(cmd.Flags())
	cmd.Flags().Var(sizeFlag{&bufferMemory, 16 * tenants.MiB, tenants.TiB}, "buffer-memory",
		"for the rows that all streams have read and Kafka does not have yet; tenants share it")
	return cmd
}

func runWorker(ctx context.Context, options sharedOptions, bufferMemory tenants.Size, m *monitor) error {
	settings, err := options.settings()
	if err != nil {
		return err
	}
	db, err := store.Open(options.databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	tuneRuntime()
	worker := dataplane.NewWorker(db, settings.access, bufferMemory, m.log)
	m.watch("worker", worker.Checks(), worker.Figures)
	ctx, cancel := context.WithCancel(ctx)
	var trimmer sync.WaitGroup
	defer trimmer.Wait()
	defer cancel()
	trimmer.Go(func() { trimMemory(ctx) })
	return worker.Run(ctx)
}
