package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/tenants"
)

type keyCommands struct {
	env                        *environment
	readOnly, forOperator, yes bool
	rotation                   tenants.Rotation
}

func newKeyGroup(env *environment) *cobra.Command {
	k := &keyCommands{env: env}
	create := env.command(env.withOwner(k.create), "create NAME", "Issue a key",
		"headgate key create ci > ci.key",
		"headgate key create dashboard --read-only")
	create.Flags().BoolVar(&k.readOnly, "read-only", false,
		"let it read states and metrics, but neither change anything nor see row data")
	create.Flags().BoolVar(&k.forOperator, "operator", false, "make it an operator's key")

	rotate := env.command(env.withOwner(k.rotate), "rotate ID",
		"Replace a key; the old one works until the grace period ends",
		"headgate key rotate ID --grace 1h")
	addGraceFlag(rotate, &k.rotation)

	revoke := env.command(env.withOwner(k.revoke), "revoke ID", "Revoke a key at once", "headgate key revoke ID")
	addYesFlag(revoke, &k.yes)

	list := env.command(env.withOwner(k.list), "list", "List the valid keys", "headgate key list")
	return group("key", "Manage API keys: a tenant's, or without a tenant, the operator's", list, create, rotate, revoke)
}

func addGraceFlag(cmd *cobra.Command, rotation *tenants.Rotation) {
	rotation.Grace = new(tenants.Day)
	cmd.Flags().TextVar(rotation.Grace, "grace", rotation.Grace, "how long the old one goes on working, like `1h`")
}

var keyList = listing[tenants.Key]{
	header: []string{"ID", "NAME", "ACCESS", "CREATED", "LAST USED", "EXPIRES"},
	empty:  "There is no key.",
	row: func(k tenants.Key) []string {
		access := "full"
		if k.ReadOnly {
			access = "read-only"
		}
		lastUsed := cmp.Or(relativeTime(k.LastUsedAt), "never")
		return []string{k.ID, k.Name, access, relativeTime(&k.CreatedAt), lastUsed, relativeTime(k.ExpiresAt)}
	},
}

func (k *keyCommands) list(ctx context.Context, owner string, _ []string) error {
	keys, err := k.env.api.Keys(ctx, owner)
	if err != nil {
		return err
	}
	return keyList.show(k.env.console, keys)
}

func (k *keyCommands) create(ctx context.Context, owner string, args []string) error {
	// A forgotten --tenant must not silently give a key to every tenant.
	if k.forOperator != (owner == client.Operator) {
		return misuse("give either --tenant NAME, which a tenant's key implies, " +
			"or --operator for a key that reaches every tenant")
	}
	key, err := k.env.api.IssueKey(ctx, owner, tenants.KeyRequest{Name: args[0], ReadOnly: k.readOnly})
	if err != nil {
		return err
	}
	return k.showIssued(key)
}

func (k *keyCommands) rotate(ctx context.Context, owner string, args []string) error {
	key, err := k.env.api.RotateKey(ctx, owner, args[0], k.rotation)
	if err != nil {
		return err
	}
	return k.showIssued(key)
}

func (k *keyCommands) showIssued(key tenants.Key) error {
	console := k.env.console
	return show(console, key, func() {
		console.errOut.marked("✓", "Issued the key %s (%s). It is shown only this once:", key.Name, key.ID)
		console.out.printf("%s\n", key.Key)
	})
}

func (k *keyCommands) revoke(ctx context.Context, owner string, args []string) error {
	if err := k.confirmLastKey(ctx, owner, args[0]); err != nil {
		return err
	}
	key, err := k.env.api.RevokeKey(ctx, owner, args[0])
	if err != nil {
		return err
	}
	return showDone(k.env.console, key, "Revoked the key %s.", key.Name)
}

// confirmLastKey asks before a tenant is left without a key. The operator always has the one in the server's settings.
func (k *keyCommands) confirmLastKey(ctx context.Context, owner, id string) error {
	if owner == client.Operator {
		return nil
	}
	keys, err := k.env.api.Keys(ctx, owner)
	if err != nil {
		return err
	}
	warning := tenants.RevocationWarning(keys, id)
	if warning == "" {
		return nil
	}
	return k.env.console.confirmLosses(k.yes, owner, warning)
}
