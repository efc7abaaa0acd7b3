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
	return post[connectors.Forecast](ctx, c, connectorsPath(tenant)+"/check", &spec)
}

// CreateConnector makes a connector. If the preflight fails, the Problem holds the failed checks.
func (c *Client) CreateConnector(
	ctx context.Context,
	tenant string,
	spec connectors.Spec,
) (connectors.Connector, error) {
	return post[connectors.Connector](ctx, c, connectorsPath(tenant), &spec)
}

// Connectors lists a tenant's connectors, by name.
func (c *Client) Connectors(ctx context.Context, tenant string) iter.Seq2[connectors.Connector, error] {
	return listPages[connectors.Connector](ctx, c, connectorsPath(tenant))
}

// Connector reads one connector.
func (c *Client) Connector(ctx context.Context, tenant, name string) (connectors.Connector, error) {
	return get[connectors.Connector](ctx, c, connectorPath(tenant, name))
}

// Pause asks for a stream to stop. Once the state is paused, nothing more is delivered.
func (c *Client) Pause(ctx context.Context, tenant, name string) (connectors.Connector, error) {
	return post[connectors.Connector](ctx, c, connectorPath(tenant, name)+"/pause", noBody)
}

// Resume asks for a stream to go on from where it stopped.
func (c *Client) Resume(ctx context.Context, tenant, name string) (connectors.Connector, error) {
	return post[connectors.Connector](ctx, c, connectorPath(tenant, name)+"/resume", noBody)
}

// Drain has every pending change delivered, and then the slot dropped, as before an upgrade of the source.
// The state is paused once that is done.
func (c *Client) Drain(
	ctx context.Context,
	tenant, name string,
	request connectors.DrainRequest,
) (connectors.Connector, error) {
	return post[connectors.Connector](ctx, c, connectorPath(tenant, name)+"/drain", &request)
}

// Attach resumes a drained connector, without a snapshot, on the server that source.url leads to now.
func (c *Client) Attach(ctx context.Context, tenant, name string) (connectors.Connector, error) {
	return post[connectors.Connector](ctx, c, connectorPath(tenant, name)+"/attach", noBody)
}

// CheckChange says what ChangeConnector would do, and changes nothing.
func (c *Client) CheckChange(ctx context.Context, tenant string, spec connectors.Spec) (connectors.Forecast, error) {
	return post[connectors.Forecast](ctx, c, connectorPath(tenant, spec.Name)+"/check", &spec)
}

// ChangeConnector replaces a connector's spec. Secrets that Connector left out of it stay as they are.
func (c *Client) ChangeConnector(
	ctx context.Context,
	tenant string,
	spec connectors.Spec,
) (connectors.Connector, error) {
	return call[connectors.Connector](ctx, c, http.MethodPut, connectorPath(tenant, spec.Name), &spec)
}

// Snapshot requests a snapshot of some tables. The zero request is for the tables in the state needs-copy,
// or for all tables if there are none.
func (c *Client) Snapshot(
	ctx context.Context,
	tenant, name string,
	request connectors.SnapshotRequest,
) (connectors.Connector, error) {
	return post[connectors.Connector](ctx, c, connectorPath(tenant, name)+"/snapshots", &request)
}

// Accept clears the state needs-copy without a snapshot, and leaves the topics as they are.
// It also releases the new columns that are held back in the tables that the request lists.
func (c *Client) Accept(
	ctx context.Context,
	tenant, name string,
	request connectors.AcceptRequest,
) (connectors.Connector, error) {
	return post[connectors.Connector](ctx, c, connectorPath(tenant, name)+"/accept", &request)
}

// Purge takes a snapshot of some tables, and then deletes the older records of their topics.
// The zero request is for the tables that have OldValues.
func (c *Client) Purge(
	ctx context.Context,
	tenant, name string,
	request connectors.PurgeRequest,
) (connectors.Connector, error) {
	return post[connectors.Connector](ctx, c, connectorPath(tenant, name)+"/purge", &request)
}

// Signal sends one of Debezium's signals.
func (c *Client) Signal(
	ctx context.Context,
	tenant, name string,
	signal connectors.Signal,
) (connectors.Connector, error) {
	return post[connectors.Connector](ctx, c, connectorPath(tenant, name)+"/signals", &signal)
}

// Verify begins to compare a connector's topics with their tables. Verification tells how that has ended.
func (c *Client) Verify(
	ctx context.Context,
	tenant, name string,
	request connectors.VerificationRequest,
) (connectors.Verification, error) {
	return post[connectors.Verification](ctx, c, connectorPath(tenant, name)+"/verifications", &request)
}

// Verification reads one verification.
func (c *Client) Verification(ctx context.Context, tenant, name, id string) (connectors.Verification, error) {
	return get[connectors.Verification](ctx, c, connectorPath(tenant, name)+"/verifications/"+url.PathEscape(id))
}

// Verifications lists the latest verifications, newest first and without their tables.
func (c *Client) Verifications(ctx context.Context, tenant, name string) ([]connectors.Verification, error) {
	return listOnePage[connectors.Verification](ctx, c, connectorPath(tenant, name)+"/verifications")
}

// DeleteOption changes what a deletion removes.
type DeleteOption string

// The options of a deletion.
const (
	// DeleteTopics also deletes the connector's topics, which are otherwise kept.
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
func (c *Client) DeleteConnector(
	ctx context.Context,
	tenant, name string,
	options ...DeleteOption,
) (connectors.Connector, error) {
	return remove[connectors.Connector](ctx, c, connectorPath(tenant, name)+deleteQuery(options))
}
