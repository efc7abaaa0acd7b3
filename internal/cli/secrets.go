package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/headgate-cdc/headgate/tenants"
)

func printSecrets(out printer, t tenants.Tenant) {
	out.printf("\nThese are shown only this once:\n\n")
	out.properties([]property{
		{"  API key", t.APIKey},
		{"  Kafka user", t.Kafka.Username},
		{"  Kafka password", t.Kafka.Password},
	})
	out.printf("\n")
}

// createTenant onboards a tenant. The result keeps its secrets only if they are to be shown, which is on a terminal
// and without --secrets-file. Anywhere else, the output is likely to end up in a log.
func (a *applyCommand) createTenant(ctx context.Context, request tenants.Request) (tenants.Tenant, error) {
	if a.secretsFile != "" {
		return a.createTenantWithFile(ctx, request)
	}
	t, err := a.env.api.CreateTenant(ctx, request)
	if err != nil {
		return tenants.Tenant{}, err
	}
	if a.env.console.out.terminal {
		return t, nil
	}
	a.env.console.errOut.marked("!", "The secrets of %s are not shown, because the output is not a terminal and "+
		"--secrets-file is not given. To get new ones, run: headgate key create NAME --tenant %[1]s; "+
		"headgate credential create NAME --tenant %[1]s", t.Name)
	return withoutSecrets(t), nil
}

// createTenantWithFile opens the file first, so that no tenant is made whose secrets cannot be saved.
func (a *applyCommand) createTenantWithFile(ctx context.Context, request tenants.Request) (tenants.Tenant, error) {
	file, err := openPrivately(a.secretsFile)
	if err != nil {
		return tenants.Tenant{}, misuse("--secrets-file: %w", err)
	}
	defer file.Close()
	t, err := a.env.api.CreateTenant(ctx, request)
	if err != nil {
		return t, err
	}
	if err := json.NewEncoder(file).Encode(t); err != nil { //nolint:gosec // The file is there to hold the secrets.
		return t, fmt.Errorf("the tenant %s was made, but its secrets were not saved, so issue new ones: %w", t.Name, err)
	}
	a.env.console.errOut.marked("✓", "The secrets of %s are in %s.", t.Name, a.secretsFile)
	return withoutSecrets(t), nil
}

// openPrivately opens a file for appending. Unless it is a pipe or a device, only its owner can then read it.
func openPrivately(name string) (*os.File, error) {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		err = file.Chmod(0o600)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func withoutSecrets(t tenants.Tenant) tenants.Tenant {
	t.APIKey = ""
	t.Kafka.Password = ""
	t.Kafka = t.Kafka.WithClients()
	return t
}
