package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/tenants"
)

type webhookCommands struct {
	env   *environment
	name  string
	kinds []string
}

func newWebhookGroup(env *environment) *cobra.Command {
	w := &webhookCommands{env: env}
	create := env.command(env.withTenant(w.create), "create [URL]",
		"Have alerts posted to a URL, which may also be given as HEADGATE_WEBHOOK_URL",
		"headgate webhook create https://hooks.example.com/headgate --kinds connector.gap,slot.warning")
	create.Flags().StringVar(&w.name, "name", "", "a name that tells it from other webhooks on the same host")
	create.Flags().StringSliceVar(&w.kinds, "kinds", nil,
		"the kinds of alert to send; by default all of "+fmt.Sprint(tenants.Alerts()))
	return group("webhook", "Manage where a tenant's alerts go",
		env.command(env.withTenant(w.list), "list", "List the webhooks", "headgate webhook list"),
		create,
		env.command(env.withTenant(w.test), "test ID", "Send a test alert, and exit with 1 if that fails",
			"headgate webhook test ID"),
		env.command(env.withTenant(w.delete), "delete ID", "Delete a webhook", "headgate webhook delete ID"),
	)
}

var webhookList = listing[tenants.Webhook]{
	header: []string{"ID", "HOST", "KINDS", "NAME", "LAST TRY", "LAST ERROR"},
	empty:  "There is no webhook.",
	row: func(w tenants.Webhook) []string {
		kinds := strings.Trim(fmt.Sprint(w.Kinds), "[]")
		if len(w.Kinds) == len(tenants.Alerts()) {
			kinds = "all"
		}
		return []string{w.ID, w.Host, kinds, w.Name, cmp.Or(relativeTime(w.LastTryAt), "never"), w.LastError}
	},
}

func (w *webhookCommands) list(ctx context.Context, tenant string, _ []string) error {
	webhooks, err := w.env.api.Webhooks(ctx, tenant)
	if err != nil {
		return err
	}
	return webhookList.show(w.env.console, webhooks)
}

func (w *webhookCommands) create(ctx context.Context, tenant string, args []string) error {
	request := tenants.WebhookRequest{Name: w.name, URL: cmp.Or(optionalArgument(args), os.Getenv("HEADGATE_WEBHOOK_URL"))}
	for _, kind := range w.kinds {
		request.Kinds = append(request.Kinds, tenants.Kind(kind))
	}
	webhook, err := w.env.api.CreateWebhook(ctx, tenant, request)
	if err != nil {
		return err
	}
	console := w.env.console
	return show(console, webhook, func() {
		console.errOut.marked("✓", "Added the webhook %s. Its signing secret is shown only this once:", webhook.ID)
		console.out.printf("%s\n", webhook.Secret)
	})
}

func (w *webhookCommands) test(ctx context.Context, tenant string, args []string) error {
	webhook, err := w.env.api.TestWebhook(ctx, tenant, args[0])
	if err != nil {
		return err
	}
	if webhook.LastError != "" {
		return &ExitError{Failed, fmt.Errorf("the test has failed: %s", webhook.LastError)}
	}
	return showDone(w.env.console, webhook, "%s has accepted the test alert.", webhook.Host)
}

func (w *webhookCommands) delete(ctx context.Context, tenant string, args []string) error {
	webhook, err := w.env.api.DeleteWebhook(ctx, tenant, args[0])
	if err != nil {
		return err
	}
	return showDone(w.env.console, webhook, "Deleted the webhook %s.", webhook.Label())
}
