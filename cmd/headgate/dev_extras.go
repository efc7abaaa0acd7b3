package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/cmd/headgate/demo"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

// devExtra starts a further service as part of the stack, and returns the URL of its sample.
type devExtra func(ctx context.Context, o devOptions, stack *localstack.Stack, secrets devSecrets) (string, error)

// devExtras has the services that --with can name.
var devExtras = map[string]devExtra{"mysql": startSampleMySQL}

func devExtraNames() string { return strings.Join(slices.Sorted(maps.Keys(devExtras)), ", ") }

func (o devOptions) checkExtras() error {
	for _, name := range o.with {
		if devExtras[name] == nil {
			return fmt.Errorf("--with does not know %q: choose from %s", name, devExtraNames())
		}
	}
	return nil
}

// startExtras starts the services that --with names, and returns their lines for the env file.
func (o devOptions) startExtras(ctx context.Context, stack *localstack.Stack, secrets devSecrets) (string, error) {
	var env strings.Builder
	for _, name := range slices.Compact(slices.Sorted(slices.Values(o.with))) {
		url, err := devExtras[name](ctx, o, stack, secrets)
		if err != nil {
			return "", fmt.Errorf("--with %s: %w", name, err)
		}
		fmt.Fprintf(&env, "export SAMPLE_%s_URL='%s'\n", strings.ToUpper(name), url)
	}
	return env.String(), nil
}

func startSampleMySQL(ctx context.Context, o devOptions, stack *localstack.Stack, secrets devSecrets) (string, error) {
	program, err := localstack.FindMySQL(ctx, o.out, localstack.MySQL84)
	if err != nil {
		return "", err
	}
	fmt.Fprintln(o.out, "Starting MySQL")
	if err := stack.AddMySQL(ctx, program); err != nil {
		return "", err
	}
	return demo.OpenMySQLShop(ctx, stack.MySQL, secrets.SamplePassword)
}
