package controlplane

import (
	"context"
	"net/url"
	"slices"

	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/internal/webhook"
	"github.com/headgate-cdc/headgate/tenants"
)

const mostWebhooks = 5

func showWebhook(w store.Webhook) tenants.Webhook {
	return tenants.Webhook{
		ID: w.ID, Name: w.Name, Host: w.Host, Kinds: each(w.Kinds, func(kind string) tenants.Kind { return tenants.Kind(kind) }),
		CreatedAt: w.CreatedAt.UTC(), LastTryAt: utc(w.LastTryAt), LastError: w.LastError,
	}
}

// Webhooks lists a tenant's webhooks, oldest first.
func (s *Service) Webhooks(ctx context.Context, caller Caller, tenant string) ([]tenants.Webhook, error) {
	t, err := s.tenant(ctx, caller, Read, tenant)
	if err != nil {
		return nil, err
	}
	rows, err := s.Store.Webhooks(ctx, t.ID)
	return each(rows, showWebhook), err
}

// CreateWebhook has the tenant's alerts posted to a URL. The result alone holds the signing secret.
func (s *Service) CreateWebhook(ctx context.Context, caller Caller, tenant string, request tenants.WebhookRequest) (tenants.Webhook, error) {
	t, err := s.tenant(ctx, caller, Change, tenant)
	if err == nil {
		err = request.Validate()
	}
	if err != nil {
		return tenants.Webhook{}, err
	}
	parsed, _ := url.Parse(request.URL)
	target := webhook.NewTarget(request.URL)
	params := store.InsertWebhookParams{ID: secret.NewID(), TenantID: t.ID, Name: request.Name, Host: store.FitText(parsed.Host)}
	for _, kind := range tenants.Alerts() {
		if len(request.Kinds) == 0 || slices.Contains(request.Kinds, kind) {
			params.Kinds = append(params.Kinds, string(kind))
		}
	}
	if params.Target, err = store.SealTarget(s.Keys, params.ID, target); err != nil {
		return tenants.Webhook{}, err
	}

	var row store.Webhook
	err = s.changeTenant(ctx, t.ID, func(q *store.Queries, t store.Tenant) error {
		held, err := q.Webhooks(ctx, t.ID)
		if err != nil {
			return err
		}
		if len(held) >= mostWebhooks {
			return refuse(Conflict, "The tenant has %d webhooks already. Delete one first.", mostWebhooks)
		}
		if request.Name != "" && slices.ContainsFunc(held, func(w store.Webhook) bool { return w.Name == request.Name }) {
			return refuse(Conflict, "There is a webhook called %s already. Choose another name.", request.Name)
		}
		if row, err = q.InsertWebhook(ctx, params); err != nil {
			return err
		}
		return q.Record(ctx, caller.did(t.Subject(), tenants.WebhookChanged, "Added the webhook %s.", showWebhook(row).Label()))
	})
	created := showWebhook(row)
	created.Secret = target.Secret()
	return created, err
}

// DeleteWebhook also ends the retries of what it has not been sent.
func (s *Service) DeleteWebhook(ctx context.Context, caller Caller, tenant, id string) (tenants.Webhook, error) {
	t, err := s.tenant(ctx, caller, Protect, tenant)
	if err != nil {
		return tenants.Webhook{}, err
	}
	var row store.Webhook
	err = s.Store.InTransaction(ctx, func(q *store.Queries) (err error) {
		if row, err = byID("webhook", id, func() (store.Webhook, error) { return q.DeleteWebhook(ctx, t.ID, id) }); err != nil {
			return err
		}
		return q.Record(ctx, caller.did(t.Subject(), tenants.WebhookChanged, "Deleted the webhook %s.", showWebhook(row).Label()))
	})
	return showWebhook(row), err
}

// TestWebhook sends a webhook one test alert, without retries, and returns it with the outcome.
func (s *Service) TestWebhook(ctx context.Context, caller Caller, tenant, id string) (tenants.Webhook, error) {
	t, err := s.tenant(ctx, caller, Change, tenant)
	if err != nil {
		return tenants.Webhook{}, err
	}
	find := func() (store.Webhook, error) { return s.Store.TenantWebhook(ctx, t.ID, id) }
	row, err := byID("webhook", id, find)
	if err != nil {
		return tenants.Webhook{}, err
	}
	if err := s.Throttle.dial(ctx, caller, t.ID, func() error {
		target, err := row.OpenTarget(s.Keys)
		if err != nil {
			return err
		}
		entry, err := s.Store.RecordShown(ctx, caller.did(t.Subject(), tenants.WebhookTest, "Tested the webhook %s.", showWebhook(row).Label()))
		if err != nil {
			return err
		}
		return s.Store.NoteWebhookTry(ctx, id, target.Send(ctx, s.Guard.With(t.Networks), entry))
	}); err != nil {
		return tenants.Webhook{}, err
	}
	row, err = byID("webhook", id, find)
	return showWebhook(row), err
}
