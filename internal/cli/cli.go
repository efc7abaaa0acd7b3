// Package cli is the commands that are clients of the API.
package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/tenants"
)

// Commands returns them all.
func Commands() []*cobra.Command {
	s := &session{}
	commands := []*cobra.Command{
		s.applyCommand(), s.statusCommand(), s.tailCommand(), s.verifyCommand(), s.connectorCommand(), s.tenantCommand(), s.topicCommand(), s.groupCommand(),
		s.keyCommand(), s.credentialCommand(), s.webhookCommand(), s.activityCommand(), s.planCommand(), s.workersCommand(),
	}
	for _, cmd := range commands {
		flags := cmd.PersistentFlags()
		flags.StringVar(&s.url, "url", "", "the API's URL, also taken from HEADGATE_URL")
		flags.StringVar(&s.tokenFile, "token-file", "", "a file that holds the API key, in place of HEADGATE_TOKEN")
		flags.StringVarP(&s.tenantFlag, "tenant", "t", "", "whose it is; a tenant's key implies that")
		flags.StringVarP(&s.format, "output", "o", "table", "table, json or yaml")
		_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"table", "json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
		_ = cmd.RegisterFlagCompletionFunc("tenant", s.completeTenants)
	}
	return append(commands, &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of spec files, for an editor", Args: cobra.NoArgs,
		Example: "  headgate schema > headgate.schema.json\n  # then, as a spec's first line:\n  # yaml-language-server: $schema=headgate.schema.json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s\n", document.SpecSchema())
			return err
		},
	})
}

// session is the flags that all commands share, and what one command makes of them.
type session struct {
	url, tokenFile, tenantFlag, format string

	ctx         context.Context
	api         *client.Client
	in          input
	out, errOut printer
}

// command describes one. Its use says how many arguments it takes: NAME is needed, [NAME] is not, and ... repeats.
func (s *session) command(use, short, example string, run func(args []string) error) *cobra.Command {
	words := strings.Fields(use)[1:]
	least, most := len(slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word[0] == '[' })), len(words)
	if strings.Contains(use, "...") {
		most = math.MaxInt
	}
	cmd := &cobra.Command{
		Use: use, Short: short, Example: "  " + strings.ReplaceAll(example, "\n", "\n  "), ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) < least || len(args) > most {
				return fmt.Errorf("use it as: %s", cmd.UseLine())
			}
			if slices.Contains(args, "") { // an unset variable must not widen a command
				return errors.New("an argument is empty: give it a value, or leave it out")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			err := s.open(cmd)
			if err == nil {
				err = run(args)
			}
			return s.explain(err)
		},
	}
	if len(words) > 0 && strings.Contains(words[0], "CONNECTOR") {
		cmd.ValidArgsFunction = s.completeConnectors
	} else if len(words) > 0 && strings.Contains(words[0], "TENANT") {
		cmd.ValidArgsFunction = s.completeTenants
	}
	return cmd
}

// family returns a command that only has others under it.
func family(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Aliases: []string{name + "s"}, Short: short, SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("%s has no command %q; did you mean %q?", name, args[0], near[0])
			}
			return fmt.Errorf("%s has no command %q; --help lists them", name, args[0])
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

func (s *session) open(cmd *cobra.Command) error {
	s.ctx, s.in, s.out, s.errOut = cmd.Context(), input{cmd.Context(), cmd.InOrStdin()}, newPrinter(cmd.OutOrStdout()), newPrinter(cmd.ErrOrStderr())
	token := os.Getenv("HEADGATE_TOKEN")
	if s.tokenFile != "" {
		text, err := os.ReadFile(s.tokenFile)
		if token = strings.TrimPrefix(string(text), "\ufeff"); err != nil {
			return misuse("--token-file: %w", err)
		}
	}
	s.url, token = strings.TrimSpace(cmp.Or(s.url, os.Getenv("HEADGATE_URL"))), strings.TrimSpace(token)
	switch {
	case !slices.Contains([]string{"table", "json", "yaml"}, s.format):
		return misuse("--output takes table, json or yaml")
	case cmd.Flags().Changed("tenant") && tenants.CheckName(s.tenantFlag) != nil:
		return misuse("--tenant takes a tenant's name, and %q is none", s.tenantFlag)
	case !strings.HasPrefix(s.url, "http://") && !strings.HasPrefix(s.url, "https://"):
		return misuse("set HEADGATE_URL to the API's URL, like https://headgate.example.com; for `headgate dev`, run: source .headgate/env")
	case token == "" || strings.ContainsFunc(token, unicode.IsControl):
		return &ExitError{Refused, errors.New("set HEADGATE_TOKEN to an API key, or name a file that holds just that with --token-file")}
	}
	s.api = client.New(s.url, token)
	return nil
}

// owner returns the tenant that the flag or else the key names, or client.Operator if neither does.
func (s *session) owner() (string, error) {
	if s.tenantFlag != "" {
		return s.tenantFlag, nil
	}
	who, err := s.api.Identity(s.ctx)
	return cmp.Or(who.Tenant, client.Operator), err
}

// tenant returns the first of args, or else the owner, which must be a tenant.
func (s *session) tenant(args ...string) (string, error) {
	if len(args) > 0 && args[0] != "" {
		return args[0], nil
	}
	owner, err := s.owner()
	if err == nil && owner == client.Operator {
		return "", misuse("an operator's key implies no tenant: add --tenant NAME")
	}
	return owner, err
}

// ofTenant and ofOwner adapt a command that needs one.
func (s *session) ofTenant(run func(tenant string, args []string) error) func([]string) error {
	return func(args []string) error {
		tenant, err := s.tenant()
		if err != nil {
			return err
		}
		return run(tenant, args)
	}
}

func (s *session) ofOwner(run func(owner string, args []string) error) func([]string) error {
	return func(args []string) error {
		owner, err := s.owner()
		if err != nil {
			return err
		}
		return run(owner, args)
	}
}

// path names a connector.
type path struct{ tenant, name string }

func (p path) String() string { return p.tenant + "/" + p.name }

// ofConnector adapts a command whose first argument is CONNECTOR or TENANT/CONNECTOR.
func (s *session) ofConnector(run func(c path, args []string) error) func([]string) error {
	return func(args []string) (err error) {
		var c path
		var qualified bool
		if c.tenant, c.name, qualified = strings.Cut(args[0], "/"); !qualified {
			c.name = args[0]
			c.tenant, err = s.tenant()
		}
		if err != nil || c.name == "" {
			return cmp.Or(err, misuse("name a connector"))
		}
		return run(c, args[1:])
	}
}

// confirm asks before something is lost, if there is a terminal to ask on.
func (s *session) confirm(yes bool, name, loss string) error {
	if yes || !isTerminal(s.in.from) {
		return nil
	}
	s.errOut.printf("%s\nType %s to confirm: ", loss, name)
	if answer, _ := bufio.NewReader(s.in).ReadString('\n'); strings.TrimSpace(answer) != name {
		return &ExitError{No, errors.New("nothing was done")}
	}
	return nil
}

// confirmLosses is confirm for a change that may lose something. Where it does not ask, it warns.
func (s *session) confirmLosses(yes bool, name string, losses ...string) error {
	for _, loss := range losses {
		s.errOut.marked("!", "%s", loss)
	}
	if len(losses) == 0 {
		return nil
	}
	return s.confirm(yes, name, "What is lost cannot be brought back.")
}

func addYes(cmd *cobra.Command, yes *bool) *cobra.Command {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "do not ask on a terminal")
	return cmd
}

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
