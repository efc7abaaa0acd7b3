package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/tenants"
)

// environment is what all commands share: the common flags, and the client and console that are made from them.
// It also works out which tenant or connector a command is about.
type environment struct {
	url, tokenFile, tenantFlag, format string

	// These are set by setUp, before a command runs.
	flags   *pflag.FlagSet
	api     *client.Client
	console *console
}

func (e *environment) addFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVar(&e.url, "url", "", "the API's URL, also taken from HEADGATE_URL")
	flags.StringVar(&e.tokenFile, "token-file", "", "a file that holds the API key, in place of HEADGATE_TOKEN")
	flags.StringVarP(&e.tenantFlag, "tenant", "t", "", "the tenant to act on; not needed with a tenant's own key")
	flags.StringVarP(&e.format, "output", "o", formatTable, "table, json or yaml")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("tenant", e.completeTenants)
}

// setUp checks the common flags, and makes the client and the console.
func (e *environment) setUp(cmd *cobra.Command) error {
	token, err := e.readToken()
	if err != nil {
		return err
	}
	e.flags = cmd.Flags()
	e.url = strings.TrimSpace(cmp.Or(e.url, os.Getenv("HEADGATE_URL")))
	switch {
	case !slices.Contains(formats, e.format):
		return misuse("--output takes table, json or yaml")
	case e.flags.Changed("tenant") && tenants.CheckName(e.tenantFlag) != nil:
		return misuse("--tenant takes a tenant's name, and %q is not one", e.tenantFlag)
	case !strings.HasPrefix(e.url, "http://") && !strings.HasPrefix(e.url, "https://"):
		return misuse("set HEADGATE_URL to the API's URL, like https://headgate.example.com; " +
			"for `headgate dev`, run: source .headgate/env")
	case token == "" || strings.ContainsFunc(token, unicode.IsControl):
		const remedy = "set HEADGATE_TOKEN to an API key, or name a file that holds just that with --token-file"
		return &ExitError{Refused, errors.New(remedy)}
	}
	e.api = client.New(e.url, token)
	e.console = newConsole(cmd, e.format)
	return nil
}

func (e *environment) readToken() (string, error) {
	if e.tokenFile == "" {
		return strings.TrimSpace(os.Getenv("HEADGATE_TOKEN")), nil
	}
	text, err := os.ReadFile(e.tokenFile)
	if err != nil {
		return "", misuse("--token-file: %w", err)
	}
	const byteOrderMark = "\ufeff"
	return strings.TrimSpace(strings.TrimPrefix(string(text), byteOrderMark)), nil
}

// owner returns the first tenant that is named: by the argument, by --tenant, or by the key.
// It returns client.Operator if none is.
func (e *environment) owner(ctx context.Context, named string) (string, error) {
	if name := cmp.Or(named, e.tenantFlag); name != "" {
		return name, nil
	}
	identity, err := e.api.Identity(ctx)
	if err != nil {
		return "", err
	}
	return cmp.Or(identity.Tenant, client.Operator), nil
}

// tenantName is owner for a command that needs a tenant.
func (e *environment) tenantName(ctx context.Context, named string) (string, error) {
	if named != "" {
		return named, nil
	}
	owner, err := e.owner(ctx, "")
	if err != nil {
		return "", err
	}
	if owner == client.Operator {
		return "", misuse("an operator's key implies no tenant: add --tenant NAME")
	}
	return owner, nil
}

// readTenant reads the tenant that tenantName gives.
func (e *environment) readTenant(ctx context.Context, named string) (tenants.Tenant, error) {
	name, err := e.tenantName(ctx, named)
	if err != nil {
		return tenants.Tenant{}, err
	}
	return e.api.Tenant(ctx, name)
}

// connectorRef names a connector.
type connectorRef struct{ tenant, name string }

func (r connectorRef) String() string { return r.tenant + "/" + r.name }

// connectorRef resolves an argument of the form CONNECTOR or TENANT/CONNECTOR.
func (e *environment) connectorRef(ctx context.Context, argument string) (connectorRef, error) {
	tenant, name, qualified := strings.Cut(argument, "/")
	if !qualified {
		tenant, err := e.tenantName(ctx, "")
		return connectorRef{tenant, argument}, err
	}
	if name == "" {
		return connectorRef{}, misuse("name a connector")
	}
	return connectorRef{tenant, name}, nil
}

// withOwner adapts a command that works for a tenant or for the operator.
func (e *environment) withOwner(run func(ctx context.Context, owner string, args []string) error) action {
	return func(ctx context.Context, args []string) error {
		owner, err := e.owner(ctx, "")
		if err != nil {
			return err
		}
		return run(ctx, owner, args)
	}
}

// withTenant adapts a command that needs a tenant.
func (e *environment) withTenant(run func(ctx context.Context, tenant string, args []string) error) action {
	return func(ctx context.Context, args []string) error {
		tenant, err := e.tenantName(ctx, "")
		if err != nil {
			return err
		}
		return run(ctx, tenant, args)
	}
}

// withConnector adapts a command whose first argument is a connector. It passes on the other arguments.
func (e *environment) withConnector(run func(ctx context.Context, ref connectorRef, args []string) error) action {
	return func(ctx context.Context, args []string) error {
		ref, err := e.connectorRef(ctx, args[0])
		if err != nil {
			return err
		}
		return run(ctx, ref, args[1:])
	}
}
