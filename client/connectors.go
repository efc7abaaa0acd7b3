package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
)

func connectorsPath(tenant string) string { return tenantPath(tenant) + "/connectors" }

func connectorPath(tenant, name string) string {
	return connectorsPath(tenant) + "/" + url.PathEscape(name)
}

// CheckConnector runs the preflight, and changes nothing.
func (c *Client) CheckConnector(ctx context.Context, tenant string, spec connectors.Spec) (connectors.Forecast, error) {
	return call[connectors.Forecast](ctx, c, http.MethodPost, connectorsPath(tenant)+"/check", &spec)
}

// CreateConnector makes a connector. If the preflight fails, the Problem holds the failed checks.
func (c *Client) CreateConnector(ctx context.Context, tenant string, spec connectors.Spec) (connectors.Connector, error) {
	return call[connectors.Connector](ctx, c, http.MethodPost, connectorsPath(tenant), &spec)
}

// Connectors lists a tenant's connectors, by name.
func (c *Client) Connectors(ctx context.Context, tenant string) iter.Seq2[connectors.Connector, error] {
	return all[connectors.Connector](ctx, c, connectorsPath(tenant))
}

// Connector reads one connector.
func (c *Client) Connector(ctx context.Context, tenant, name string) (connectors.Connector, error) {
	return call[connectors.Connector](ctx, c, http.MethodGet, connectorPath(tenant, name), noBody)
}

// Pause asks for a stream to stop. Once the state is paused, nothing more is delivered.
func (c *Client) Pause(ctx context.Context, tenant, name string) (connectors.Connector, error) {
	return call[connectors.Connector](ctx, c, http.MethodPost, connectorPath(tenant, name)+"/pause", noBody)
}

// Resume asks for a stream to go on from where it stopped.
func (c *Client) Resume(ctx context.Context, tenant, name string) (connectors.Connector, error) {
	return call[connectors.Connector](ctx, c, http.MethodPost, connectorPath(tenant, name)+"/resume", noBody)
}

// Drain asks for all that the source has to be delivered, and the slot to be dropped. The state is paused once that is done.
func (c *Client) Drain(ctx context.Context, tenant, name string, request connectors.DrainRequest) (connectors.Connector, error) {
	return call[connectors.Connector](ctx, c, http.MethodPost, connectorPath(tenant, name)+"/drain", &request)
}

// Attach asks for a drained connector to go on, with no copy, from what source.url leads to now.
func (c *Client) Attach(ctx context.Context, tenant, name string) (connectors.Connector, error) {
	return call[connectors.Connector](ctx, c, http.MethodPost, connectorPath(tenant, name)+"/attach", noBody)
}

// CheckChange says what ChangeConnector would do, and changes nothing.
func (c *Client) CheckChange(ctx context.Context, tenant string, spec connectors.Spec) (connectors.Forecast, error) {
	return call[connectors.Forecast](ctx, c, http.MethodPost, connectorPath(tenant, spec.Name)+"/check", &spec)
}

// ChangeConnector replaces a connector's spec. Secrets that Connector left out of it stay as they are.
func (c *Client) ChangeConnector(ctx context.Context, tenant string, spec connectors.Spec) (connectors.Connector, error) {
	return call[connectors.Connector](ctx, c, http.MethodPut, connectorPath(tenant, spec.Name), &spec)
}

// Snapshot has tables copied. The zero request heals whatever needs a copy, or if nothing does, copies all.
func (c *Client) Snapshot(ctx context.Context, tenant, name string, request connectors.SnapshotRequest) (connectors.Connector, error) {
	return call[connectors.Connector](ctx, c, http.MethodPost, connectorPath(tenant, name)+"/snapshots", &request)
}

// Accept takes tables' topics as they are, so that they no longer need a copy, and releases the held columns of those that it lists.
func (c *Client) Accept(ctx context.Context, tenant, name string, request connectors.AcceptRequest) (connectors.Connector, error) {
	return call[connectors.Connector](ctx, c, http.MethodPost, connectorPath(tenant, name)+"/accept", &request)
}

// Purge has tables copied again, and then their topics' older records deleted. The zero request is for the tables that have OldValues.
func (c *Client) Purge(ctx context.Context, tenant, name string, request connectors.PurgeRequest) (connectors.Connector, error) {
	return call[connectors.Connector](ctx, c, http.MethodPost, connectorPath(tenant, name)+"/purge", &request)
}

// Signal sends one of Debezium's signals.
func (c *Client) Signal(ctx context.Context, tenant, name string, signal connectors.Signal) (connectors.Connector, error) {
	return call[connectors.Connector](ctx, c, http.MethodPost, connectorPath(tenant, name)+"/signals", &signal)
}

// Verify begins to compare a connector's topics with their tables. Verification tells how that has ended.
func (c *Client) Verify(ctx context.Context, tenant, name string, request connectors.VerificationRequest) (connectors.Verification, error) {
	return call[connectors.Verification](ctx, c, http.MethodPost, connectorPath(tenant, name)+"/verifications", &request)
}

// Verification reads one verification.
func (c *Client) Verification(ctx context.Context, tenant, name, id string) (connectors.Verification, error) {
	return call[connectors.Verification](ctx, c, http.MethodGet, connectorPath(tenant, name)+"/verifications/"+url.PathEscape(id), noBody)
}

// Verifications lists the latest, newest first and without their tables.
func (c *Client) Verifications(ctx context.Context, tenant, name string) ([]connectors.Verification, error) {
	return whole[connectors.Verification](ctx, c, connectorPath(tenant, name)+"/verifications")
}

// DeleteOption widens a deletion.
type DeleteOption string

// The options of a deletion.
const (
	DeleteTopics DeleteOption = "topics=delete"
	// AbandonSource leaves the slot and publication on a source that cannot be reached.
	AbandonSource DeleteOption = "source=abandon"
)

func deleteQuery(options []DeleteOption) string {
	var query strings.Builder
	separator := "?"
	for _, option := range options {
		query.WriteString(separator + string(option))
		separator = "&"
	}
	return query.String()
}

// DeleteConnector begins to tear down a connector. It stays visible until that is done.
func (c *Client) DeleteConnector(ctx context.Context, tenant, name string, options ...DeleteOption) (connectors.Connector, error) {
	return call[connectors.Connector](ctx, c, http.MethodDelete, connectorPath(tenant, name)+deleteQuery(options), noBody)
}
