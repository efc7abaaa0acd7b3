// Command headgate is multi-tenant change data capture, from PostgreSQL to Kafka.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/internal/build"
)

func main() {
	root := &cobra.Command{
		Use:               "headgate",
		Short:             "Multi-tenant change data capture, from PostgreSQL to Kafka",
		Long:              "Multi-tenant change data capture, from PostgreSQL to Kafka.\n\nEvery flag is also a variable: --database-url is HEADGATE_DATABASE_URL.",
		Version:           build.Version,
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return fillFromEnvironment(cmd.Flags()) },
	}
	root.AddCommand(devCommand(), runCommand(), serverCommand(), workerCommand(), migrateCommand(), rekeyCommand())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := root.ExecuteContext(ctx)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "headgate:", err)
		os.Exit(1)
	}
}
