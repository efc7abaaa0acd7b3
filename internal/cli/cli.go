// Package cli holds the commands that are clients of the API.
//
// Each group of commands is a struct that holds the group's flags, with a method for each command. The groups share
// an environment, which gives them the API client and the console.
package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/internal/document"
)

// Commands returns the top-level commands.
func Commands() []*cobra.Command {
	env := &environment{}
	commands := []*cobra.Command{
		newApplyCommand(env),
		newStatusCommand(env),
		newTailCommand(env),
		newVerifyCommand(env),
		newConnectorGroup(env),
		newTenantGroup(env),
		newTopicGroup(env),
		newConsumersGroup(env),
		newKeyGroup(env),
		newCredentialGroup(env),
		newWebhookGroup(env),
		newActivityCommand(env),
		newPlanGroup(env),
		newWorkersCommand(env),
	}
	for _, cmd := range commands {
		env.addFlags(cmd)
	}
	return append(commands, newSchemaCommand())
}

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of spec files, for an editor",
		Args:  cobra.NoArgs,
		Example: indentExamples(
			"headgate schema > headgate.schema.json",
			"# then, as a spec's first line:",
			"# yaml-language-server: $schema=headgate.schema.json"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s\n", document.SpecSchema())
			return err
		},
	}
}

// action is the work of a command, given its arguments.
type action func(ctx context.Context, args []string) error

// command returns a command that runs an action once the environment is set up.
//
// The usage line decides which arguments are accepted: NAME is required, [NAME] is optional, and NAME... repeats.
// If the first argument is a CONNECTOR or a TENANT, the shell completes it.
func (e *environment) command(run action, usage, summary string, examples ...string) *cobra.Command {
	parameters := strings.Fields(usage)[1:]
	cmd := &cobra.Command{
		Use:               usage,
		Short:             summary,
		Example:           indentExamples(examples...),
		Args:              argumentsFor(parameters),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := e.setUp(cmd)
			if err == nil {
				err = run(cmd.Context(), args)
			}
			return explain(cmd.Context(), err, e.url)
		},
	}
	switch {
	case len(parameters) == 0:
	case strings.Contains(parameters[0], "CONNECTOR"):
		cmd.ValidArgsFunction = e.completeConnectors
	case strings.Contains(parameters[0], "TENANT"):
		cmd.ValidArgsFunction = e.completeTenants
	}
	return cmd
}

func indentExamples(examples ...string) string { return "  " + strings.Join(examples, "\n  ") }

func argumentsFor(parameters []string) cobra.PositionalArgs {
	fewest, most := 0, len(parameters)
	for _, parameter := range parameters {
		if !strings.HasPrefix(parameter, "[") {
			fewest++
		}
		if strings.Contains(parameter, "...") {
			most = math.MaxInt
		}
	}
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < fewest || len(args) > most {
			return fmt.Errorf("use it as: %s", cmd.UseLine())
		}
		// An unset shell variable must not turn a command for one thing into a command for all.
		if slices.Contains(args, "") {
			return errors.New("an argument is empty: give it a value, or leave it out")
		}
		return nil
	}
}

// group returns a command that only holds other commands.
func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:                        name,
		Aliases:                    []string{name + "s"},
		Short:                      summary,
		SuggestionsMinimumDistance: 2,
		Args:                       refuseUnknownCommand,
		RunE:                       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

func refuseUnknownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	suggestions := cmd.SuggestionsFor(args[0])
	if len(suggestions) > 0 {
		return fmt.Errorf("%s has no command %q; did you mean %q?", cmd.Name(), args[0], suggestions[0])
	}
	return fmt.Errorf("%s has no command %q; --help lists them", cmd.Name(), args[0])
}

// optionalArgument returns the first of args, or "".
func optionalArgument(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

// collect reads a whole list. The result is not nil, so that an empty list is [] in JSON.
func collect[T any](list iter.Seq2[T, error]) ([]T, error) {
	items := []T{}
	for item, err := range list {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}
