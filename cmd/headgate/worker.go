package main

import (
	"context"
	"log/slog"
	"sync"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/dataplane"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

func workerCommand() *cobra.Command {
	var options sharedOptions
	bufferMemory := dataplane.UsualBufferMemory
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run the data plane: stream a share of the connectors",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log := jsonLog()
			return withProfiles(cmd.Context(), options.profileListen, log, func(ctx context.Context) error { return runWorker(ctx, options, bufferMemory, log) })
		},
	}
	options.addFlags(cmd)
	cmd.Flags().Var(sizeFlag{&bufferMemory, 16 * tenants.MiB, tenants.TiB}, "buffer-memory", "for the rows that all streams have read and Kafka does not have yet; tenants share it")
	return cmd
}

func runWorker(ctx context.Context, options sharedOptions, bufferMemory tenants.Size, log *slog.Logger) error {
	access, _, err := options.access()
	if err != nil {
		return err
	}
	db, err := store.Open(options.databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	tuneRuntime()
	var trimmer sync.WaitGroup
	defer trimmer.Wait()
	trimmer.Go(func() { trimMemory(ctx) })
	dataplane.NewWorker(db, access, bufferMemory, log).Run(ctx)
	return nil
}
