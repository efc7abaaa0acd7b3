// Command headgate is multi-tenant change data capture, from PostgreSQL to Kafka.
package main

import (
	"cmp"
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

const about = "Multi-tenant change data capture, from PostgreSQL to Kafka"

func rootCommand(begin func()) *cobra.Command {
	root := &cobra.Command{
		Use: "headgate", Short: about, Version: build.Version, SilenceUsage: true, SilenceErrors: true,
		Long:    about + ".\n\nThe API's clients take HEADGATE_URL and HEADGATE_TOKEN. Every flag is also a variable: --database-url is HEADGATE_DATABASE_URL.\n\n" + cli.ExitCodes,
		Example: "  headgate dev --demo\n  headgate apply -f shop.yaml --wait\n  headgate tail shop",
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := cmp.Or(fillFromEnvironment(cmd.Flags()), cmd.ValidateRequiredFlags())
			if err == nil {
				begin()
			}
			return err
		},
	}
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Clients of the API:", append(cli.Commands(), importCommand())},
		{"Services:", []*cobra.Command{devCommand(), runCommand(), serverCommand(), workerCommand(), migrateCommand(), rekeyCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	return root
}

func main() {
	cobra.EnableCommandSorting = false
	code := cli.Misused // until a command has begun
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := rootCommand(func() { code = cli.No }).ExecuteContext(ctx)
	stopped := ctx.Err() != nil
	stop()
	if coded, ok := errors.AsType[*cli.ExitError](err); ok {
		code = coded.Code
	} else if err == nil || stopped { // which is how a service ends
		return
	}
	fmt.Fprintln(os.Stderr, "headgate:", err)
	os.Exit(int(code))
}
