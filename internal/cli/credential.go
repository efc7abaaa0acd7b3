package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/tenants"
)

type credentialCommands struct {
	env      *environment
	login    string
	rotation tenants.Rotation
}

func newCredentialGroup(env *environment) *cobra.Command {
	c := &credentialCommands{env: env}
	create := env.command(env.withTenant(c.create), "create NAME", "Issue a Kafka login",
		"headgate credential create warehouse > kcat.conf",
		"headgate credential create warehouse -o json | jq -r .kafka.clients.java")
	create.Flags().StringVar(&c.login, "login", "",
		"a Kafka user that the operator has made; give the password as "+loginVariable)

	rotate := env.command(env.withTenant(c.rotate), "rotate ID",
		"Replace a login; the old one works until the grace period ends",
		"headgate credential rotate ID --grace 7d")
	addGraceFlag(rotate, &c.rotation)

	return group("credential", "Manage the Kafka logins of a tenant's consumers",
		env.command(env.withTenant(c.list), "list", "List the logins", "headgate credential list"),
		create,
		rotate,
		env.command(env.withTenant(c.revoke), "revoke ID", "Revoke a login, which stops the consumers that use it",
			"headgate credential revoke ID"),
	)
}

var credentialList = listing[tenants.Credential]{
	header: []string{"ID", "NAME", "STATE", "KAFKA USER", "CREATED", "EXPIRES"},
	empty:  "There is no credential.",
	row: func(c tenants.Credential) []string {
		created := relativeTime(&c.CreatedAt)
		return []string{c.ID, c.Name, string(c.State), c.Kafka.Username, created, relativeTime(c.ExpiresAt)}
	},
}

func (c *credentialCommands) list(ctx context.Context, tenant string, _ []string) error {
	credentials, err := c.env.api.Credentials(ctx, tenant)
	if err != nil {
		return err
	}
	return credentialList.show(c.env.console, credentials)
}

func (c *credentialCommands) create(ctx context.Context, tenant string, args []string) error {
	request := tenants.CredentialRequest{Name: args[0], Login: loginOf(c.login)}
	credential, err := c.env.api.IssueCredential(ctx, tenant, request)
	if err != nil {
		return err
	}
	return c.showIssued(credential)
}

func (c *credentialCommands) rotate(ctx context.Context, tenant string, args []string) error {
	credential, err := c.env.api.RotateCredential(ctx, tenant, args[0], c.rotation)
	if err != nil {
		return err
	}
	return c.showIssued(credential)
}

func (c *credentialCommands) showIssued(credential tenants.Credential) error {
	console := c.env.console
	return show(console, credential, func() {
		console.errOut.marked("✓", "Issued the credential %s (%s), which works within seconds. "+
			"These settings, for librdkafka and kcat, are shown only this once:", credential.Name, credential.ID)
		console.out.printf("%s", credential.Kafka.Clients.Librdkafka)
	})
}

func (c *credentialCommands) revoke(ctx context.Context, tenant string, args []string) error {
	credential, err := c.env.api.RevokeCredential(ctx, tenant, args[0])
	if err != nil {
		return err
	}
	return showDone(c.env.console, credential, "Revoking the credential %s.", credential.Name)
}
