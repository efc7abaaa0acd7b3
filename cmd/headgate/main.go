// Command headgate is multi-tenant change data capture, from PostgreSQL, MySQL and MariaDB to Kafka.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/internal/cli"
	"github.com/headgate-cdc/headgate/internal/lib/build"
)

const about = "Multi-tenant change data capture, from PostgreSQL, MySQL and MariaDB to Kafka"

// rootCommand returns the whole command tree. It calls begin once a command's flags have been accepted.
func rootCommand(begin func()) *cobra.Command {
	root := &cobra.Command{
		Use:   "headgate",
		Short: about,
		Long: about + ".\n\nThe API's clients take HEADGATE_URL and HEADGATE_TOKEN. " +
			"Every flag is also a variable: --database-url is HEADGATE_DATABASE_URL.\n\n" + cli.ExitCodes,
		Example:       "  headgate dev --demo\n  headgate apply -f shop.yaml --wait\n  headgate tail shop",
		Version:       build.Version,
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := fillFromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			if err := cmd.ValidateRequiredFlags(); err != nil {
				return err
			}
			begin()
			return nil
		},
	}
	addGroup(root, "Clients of the API:", append(cli.Commands(), importCommand())...)
	addGroup(root, "Services:",
		devCommand(), runCommand(), serverCommand(), workerCommand(), migrateCommand(), rekeyCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

func main() {
	cobra.EnableCommandSorting = false
	// An error that comes before a command has begun is one of usage.
	code := cli.Misused
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := rootCommand(func() { code = cli.Failed }).ExecuteContext(ctx)
	stopped := ctx.Err() != nil
	stop()
	if coded, ok := errors.AsType[*cli.ExitError](err); ok {
		code = coded.Code
	} else if err == nil || stopped { // A signal is how a service ends normally.
		return
	}
	fmt.Fprintln(os.Stderr, "headgate:", err)
	os.Exit(int(code))
}
