package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/tenants"
)

func addGrace(cmd *cobra.Command, rotation *tenants.Rotation) *cobra.Command {
	rotation.Grace = new(tenants.Day)
	cmd.Flags().TextVar(rotation.Grace, "grace", rotation.Grace, "how long the old one goes on working, like `1h`")
	return cmd
}

var keyList = listing[tenants.Key]{"ID,NAME,ACCESS,CREATED,LAST USED,EXPIRES", "There is no key.", func(k tenants.Key) []string {
	return []string{k.ID, k.Name, map[bool]string{true: "read-only", false: "full"}[k.ReadOnly], ago(&k.CreatedAt), cmp.Or(ago(k.LastUsedAt), "never"), ago(k.ExpiresAt)}
}}

func (s *session) showIssuedKey(key tenants.Key, err error) error {
	return show(s, key, err, func() {
		s.errOut.marked("✓", "Issued the key %s (%s). It is shown only this once:", key.Name, key.ID)
		s.out.printf("%s\n", key.Key)
	})
}

func (s *session) keyCommand() *cobra.Command {
	var request tenants.KeyRequest
	var rotation tenants.Rotation
	var forOperator, yes bool
	create := s.command("create NAME", "Issue a key", "headgate key create ci > ci.key\nheadgate key create dashboard --read-only", s.ofOwner(func(owner string, args []string) error {
		if request.Name = args[0]; forOperator != (owner == client.Operator) {
			return misuse("give either --tenant NAME, which a tenant's key implies, or --operator for a key that reaches every tenant")
		}
		return s.showIssuedKey(s.api.IssueKey(s.ctx, owner, request))
	}))
	create.Flags().BoolVar(&request.ReadOnly, "read-only", false, "let it read states and figures, and neither change anything nor see row data")
	create.Flags().BoolVar(&forOperator, "operator", false, "make it an operator's key")
	return family("key", "Manage API keys: a tenant's, or without one, the operator's",
		s.command("list", "List the keys that work", "headgate key list", s.ofOwner(func(owner string, _ []string) error { return keyList.in(s)(s.api.Keys(s.ctx, owner)) })),
		create,
		addGrace(s.command("rotate ID", "Replace a key, which works until its grace ends", "headgate key rotate ID --grace 1h", s.ofOwner(func(owner string, args []string) error {
			return s.showIssuedKey(s.api.RotateKey(s.ctx, owner, args[0], rotation))
		})), &rotation),
		addYes(s.command("revoke ID", "End a key at once", "headgate key revoke ID", s.ofOwner(func(owner string, args []string) error {
			if err := s.confirmLastKey(yes, owner, args[0]); err != nil {
				return err
			}
			key, err := s.api.RevokeKey(s.ctx, owner, args[0])
			return done(s, key, err, "Revoked the key %s.", key.Name)
		})), &yes),
	)
}

// confirmLastKey asks before a tenant is left without a key. The operator always has the one in the server's settings.
func (s *session) confirmLastKey(yes bool, owner, id string) error {
	if owner == client.Operator {
		return nil
	}
	keys, err := s.api.Keys(s.ctx, owner)
	if warning := tenants.RevocationWarning(keys, id); warning != "" {
		return s.confirmLosses(yes, owner, warning)
	}
	return err
}

var credentialList = listing[tenants.Credential]{"ID,NAME,STATE,KAFKA USER,CREATED,EXPIRES", "There is no credential.", func(c tenants.Credential) []string {
	return []string{c.ID, c.Name, string(c.State), c.Kafka.Username, ago(&c.CreatedAt), ago(c.ExpiresAt)}
}}

func (s *session) showIssuedCredential(c tenants.Credential, err error) error {
	return show(s, c, err, func() {
		s.errOut.marked("✓", "Issued the credential %s (%s), which works within seconds. These settings, for librdkafka and kcat, are shown only this once:", c.Name, c.ID)
		s.out.printf("%s", c.Kafka.Clients.Librdkafka)
	})
}

func (s *session) credentialCommand() *cobra.Command {
	var login tenants.Login
	var rotation tenants.Rotation
	create := s.command("create NAME", "Issue a Kafka login", "headgate credential create warehouse > kcat.conf\nheadgate credential create warehouse -o json | jq -r .kafka.clients.java",
		s.ofTenant(func(tenant string, args []string) error {
			request := tenants.CredentialRequest{Name: args[0]}
			if login.Password = os.Getenv(loginVariable); login.Username != "" {
				request.Login = &login
			}
			return s.showIssuedCredential(s.api.IssueCredential(s.ctx, tenant, request))
		}))
	create.Flags().StringVar(&login.Username, "login", "", "a user that the operator has made; give the password as "+loginVariable)
	return family("credential", "Manage the Kafka logins of a tenant's consumers",
		s.command("list", "List the logins", "headgate credential list", s.ofTenant(func(tenant string, _ []string) error { return credentialList.in(s)(s.api.Credentials(s.ctx, tenant)) })),
		create,
		addGrace(s.command("rotate ID", "Replace a login, which works until its grace ends", "headgate credential rotate ID --grace 7d", s.ofTenant(func(tenant string, args []string) error {
			return s.showIssuedCredential(s.api.RotateCredential(s.ctx, tenant, args[0], rotation))
		})), &rotation),
		s.command("revoke ID", "End a login, and stop the consumers that use it", "headgate credential revoke ID", s.ofTenant(func(tenant string, args []string) error {
			c, err := s.api.RevokeCredential(s.ctx, tenant, args[0])
			return done(s, c, err, "Revoking the credential %s.", c.Name)
		})),
	)
}

var webhookList = listing[tenants.Webhook]{"ID,HOST,KINDS,NAME,LAST TRY,LAST ERROR", "There is no webhook.", func(w tenants.Webhook) []string {
	kinds := strings.Trim(fmt.Sprint(w.Kinds), "[]")
	if len(w.Kinds) == len(tenants.Alerts()) {
		kinds = "all"
	}
	return []string{w.ID, w.Host, kinds, w.Name, cmp.Or(ago(w.LastTryAt), "never"), w.LastError}
}}

func (s *session) webhookCommand() *cobra.Command {
	var kinds []string
	var name string
	create := s.command("create [URL]", "Have alerts posted to a URL, which may also be given as HEADGATE_WEBHOOK_URL", "headgate webhook create https://hooks.example.com/headgate --kinds connector.gap,slot.warning",
		s.ofTenant(func(tenant string, args []string) error {
			request := tenants.WebhookRequest{Name: name, URL: cmp.Or(strings.Join(args, ""), os.Getenv("HEADGATE_WEBHOOK_URL"))}
			for _, kind := range kinds {
				request.Kinds = append(request.Kinds, tenants.Kind(kind))
			}
			w, err := s.api.CreateWebhook(s.ctx, tenant, request)
			return show(s, w, err, func() {
				s.errOut.marked("✓", "Added the webhook %s. Its signing secret is shown only this once:", w.ID)
				s.out.printf("%s\n", w.Secret)
			})
		}))
	create.Flags().StringVar(&name, "name", "", "tells it from others on the same host")
	create.Flags().StringSliceVar(&kinds, "kinds", nil, "by default all of "+fmt.Sprint(tenants.Alerts()))
	return family("webhook", "Manage where a tenant's alerts go",
		s.command("list", "List the webhooks", "headgate webhook list", s.ofTenant(func(tenant string, _ []string) error { return webhookList.in(s)(s.api.Webhooks(s.ctx, tenant)) })),
		create,
		s.command("test ID", "Send a test alert, and exit with 1 if that fails", "headgate webhook test ID", s.ofTenant(func(tenant string, args []string) error {
			w, err := s.api.TestWebhook(s.ctx, tenant, args[0])
			if w.LastError != "" {
				return &ExitError{No, fmt.Errorf("the test has failed: %s", w.LastError)}
			}
			return done(s, w, err, "%s has taken the test alert.", w.Host)
		})),
		s.command("delete ID", "Delete a webhook", "headgate webhook delete ID", s.ofTenant(func(tenant string, args []string) error {
			w, err := s.api.DeleteWebhook(s.ctx, tenant, args[0])
			return done(s, w, err, "Deleted the webhook %s.", w.Label())
		})),
	)
}
