package cli

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/headgate-cdc/headgate/tenants"
)

func (s *session) printSecrets(t tenants.Tenant) {
	s.out.printf("\nThese are shown only this once:\n\n")
	s.out.facts("  API key", t.APIKey, "  Kafka user", t.Kafka.Username, "  Kafka password", t.Kafka.Password)
	s.out.printf("\n")
}

// createTenant onboards a tenant. The result keeps its secrets only if they are to be shown: on a terminal, when no file is named.
// Anywhere else, the output is likely to end up in a log.
func (a *applier) createTenant(request tenants.Request) (tenants.Tenant, error) {
	if a.secretsFile != "" {
		return a.createTenantWithFile(request)
	}
	t, err := a.api.CreateTenant(a.ctx, request)
	if err != nil || a.out.terminal {
		return t, err
	}
	a.errOut.marked("!", "The secrets of %s are not shown, because the output is no terminal and --secrets-file is not given. "+
		"To get new ones, run: headgate key create NAME --tenant %[1]s; headgate credential create NAME --tenant %[1]s", t.Name)
	return withoutSecrets(t), nil
}

// createTenantWithFile opens the file first, so that no tenant is made whose secrets cannot be saved.
func (a *applier) createTenantWithFile(request tenants.Request) (tenants.Tenant, error) {
	file, err := openPrivately(a.secretsFile)
	if err != nil {
		return tenants.Tenant{}, misuse("--secrets-file: %w", err)
	}
	defer file.Close()
	t, err := a.api.CreateTenant(a.ctx, request)
	if err != nil {
		return t, err
	}
	if err := json.NewEncoder(file).Encode(t); err != nil { //nolint:gosec // The file is there to hold the secrets.
		return t, fmt.Errorf("the tenant %s was made, but its secrets were not saved, so issue new ones: %w", t.Name, err)
	}
	a.errOut.marked("✓", "The secrets of %s are in %s.", t.Name, a.secretsFile)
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
