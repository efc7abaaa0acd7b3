package controlplane

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/headgate-cdc/headgate/internal/lib/egress"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/internal/webhook"
	"github.com/headgate-cdc/headgate/tenants"
)

const maxWebhooks = 5

// Webhooks manages the URLs to which a tenant's alerts are posted.
type Webhooks struct {
	store    *store.Store
	keyring  *secret.Keyring
	guard    egress.Guard
	throttle *throttle
}

// List returns a tenant's webhooks, oldest first.
func (s *Webhooks) List(ctx context.Context, caller Caller, tenant string) ([]tenants.Webhook, error) {
	t, err := findTenant(ctx, s.store, caller, Read, tenant)
	if err != nil {
		return nil, err
	}
	rows, err := s.store.Webhooks(ctx, t.ID)
	if err != nil {
		return nil, fmt.Errorf("read webhooks: %w", err)
	}
	return convertAll(rows, describeWebhook), nil
}

// Create has a tenant's alerts posted to a URL. The signing secret is in the result, and is never shown again.
func (s *Webhooks) Create(
	ctx context.Context, caller Caller, tenant string, request tenants.WebhookRequest,
) (tenants.Webhook, error) {
	t, err := findTenant(ctx, s.store, caller, Change, tenant)
	if err != nil {
		return tenants.Webhook{}, err
	}
	if err := request.Validate(); err != nil {
		return tenants.Webhook{}, err
	}
	parsed, _ := url.Parse(request.URL) // Validate has accepted it.
	target := webhook.NewTarget(request.URL)
	params := store.InsertWebhookParams{
		ID:       secret.NewID(),
		TenantID: t.ID,
		Name:     request.Name,
		Host:     store.FitText(parsed.Host),
		Kinds:    alertKinds(request.Kinds),
	}
	params.Target, err = store.SealTarget(s.keyring, params.ID, target)
	if err != nil {
		return tenants.Webhook{}, fmt.Errorf("encrypt webhook: %w", err)
	}

	var created tenants.Webhook
	err = withTenantLock(ctx, s.store, t.ID, func(q *store.Queries, t store.Tenant) error {
		row, err := insertWebhook(ctx, q, params)
		if err != nil {
			return err
		}
		created = describeWebhook(row)
		return caller.record(ctx, q, t.Subject(), tenants.WebhookChanged, "Added the webhook %s.", created.Label())
	})
	if err != nil {
		return tenants.Webhook{}, err
	}
	created.Secret = target.Secret()
	return created, nil
}

// alertKinds returns the kinds of alert that were asked for, or all if none was, in a fixed order.
func alertKinds(wanted []tenants.Kind) []string {
	var kinds []string
	for _, kind := range tenants.Alerts() {
		if len(wanted) == 0 || slices.Contains(wanted, kind) {
			kinds = append(kinds, string(kind))
		}
	}
	return kinds
}

func insertWebhook(ctx context.Context, q *store.Queries, params store.InsertWebhookParams) (store.Webhook, error) {
	existing, err := q.Webhooks(ctx, params.TenantID)
	if err != nil {
		return store.Webhook{}, fmt.Errorf("read webhooks: %w", err)
	}
	if len(existing) >= maxWebhooks {
		return store.Webhook{}, refuse(Conflict, "The tenant has %d webhooks already. Delete one first.", maxWebhooks)
	}
	hasName := func(w store.Webhook) bool { return w.Name == params.Name }
	if params.Name != "" && slices.ContainsFunc(existing, hasName) {
		return store.Webhook{}, refuse(Conflict,
			"There is a webhook called %s already. Choose another name.", params.Name)
	}
	row, err := q.InsertWebhook(ctx, params)
	if err != nil {
		return store.Webhook{}, fmt.Errorf("insert webhook: %w", err)
	}
	return row, nil
}

// Delete removes a webhook, and ends the retries of the alerts that have not reached it.
func (s *Webhooks) Delete(ctx context.Context, caller Caller, tenant, id string) (tenants.Webhook, error) {
	t, err := findTenant(ctx, s.store, caller, Protect, tenant)
	if err != nil {
		return tenants.Webhook{}, err
	}
	var deleted tenants.Webhook
	err = s.store.InTransaction(ctx, func(q *store.Queries) error {
		row, err := findByID("webhook", id, func() (store.Webhook, error) { return q.DeleteWebhook(ctx, t.ID, id) })
		if err != nil {
			return err
		}
		deleted = describeWebhook(row)
		return caller.record(ctx, q, t.Subject(), tenants.WebhookChanged, "Deleted the webhook %s.", deleted.Label())
	})
	return deleted, err
}

// Test sends a webhook one test alert, without retries. It returns the webhook, whose LastError has the outcome.
func (s *Webhooks) Test(ctx context.Context, caller Caller, tenant, id string) (tenants.Webhook, error) {
	t, err := findTenant(ctx, s.store, caller, Change, tenant)
	if err != nil {
		return tenants.Webhook{}, err
	}
	row, err := s.find(ctx, t, id)
	if err != nil {
		return tenants.Webhook{}, err
	}
	err = s.throttle.dial(ctx, caller, t.ID, func() error { return s.sendTest(ctx, caller, t, row) })
	if err != nil {
		return tenants.Webhook{}, err
	}
	row, err = s.find(ctx, t, id)
	if err != nil {
		return tenants.Webhook{}, err
	}
	return describeWebhook(row), nil
}

func (s *Webhooks) sendTest(ctx context.Context, caller Caller, t store.Tenant, row store.Webhook) error {
	target, err := row.OpenTarget(s.keyring)
	if err != nil {
		return fmt.Errorf("decrypt webhook: %w", err)
	}
	entry := caller.entry(t.Subject(), tenants.WebhookTest, "Tested the webhook %s.", describeWebhook(row).Label())
	alert, err := s.store.RecordShown(ctx, entry)
	if err != nil {
		return fmt.Errorf("record activity: %w", err)
	}
	failure := target.Send(ctx, s.guard.With(t.Networks), alert)
	if err := s.store.NoteWebhookTry(ctx, row.ID, failure); err != nil {
		return fmt.Errorf("note outcome: %w", err)
	}
	return nil
}

func (s *Webhooks) find(ctx context.Context, t store.Tenant, id string) (store.Webhook, error) {
	return findByID("webhook", id, func() (store.Webhook, error) { return s.store.TenantWebhook(ctx, t.ID, id) })
}

func describeWebhook(w store.Webhook) tenants.Webhook {
	return tenants.Webhook{
		ID:        w.ID,
		Name:      w.Name,
		Host:      w.Host,
		Kinds:     convertAll(w.Kinds, func(kind string) tenants.Kind { return tenants.Kind(kind) }),
		CreatedAt: w.CreatedAt.UTC(),
		LastTryAt: utc(w.LastTryAt),
		LastError: w.LastError,
	}
}
