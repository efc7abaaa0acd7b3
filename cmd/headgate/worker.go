package main

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/dataplane"
	"github.com/headgate-cdc/headgate/internal/store"
)

func workerCommand() *cobra.Command {
	var options sharedOptions
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run the data plane: stream a share of the connectors",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log := jsonLog()
			return withProfiles(cmd.Context(), options.profileListen, log, func(ctx context.Context) error { return runWorker(ctx, options, log) })
		},
	}
	options.addFlags(cmd)
	return cmd
}

func runWorker(ctx context.Context, options sharedOptions, log *slog.Logger) error {
	access, _, err := options.access()
	if err != nil {
		return err
	}
	db, err := store.Open(options.databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	dataplane.NewWorker(db, access, log).Run(ctx)
	return nil
}
