package client

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/sse"
	"github.com/headgate-cdc/headgate/tenants"
)

// Identity returns the owner of the client's key.
func (c *Client) Identity(ctx context.Context) (tenants.Identity, error) {
	return get[tenants.Identity](ctx, c, "/v1/me")
}

// Catalog checks a server and lists a database's tables.
func (c *Client) Catalog(
	ctx context.Context,
	tenant string,
	request connectors.CatalogRequest,
) (connectors.Catalog, error) {
	return post[connectors.Catalog](ctx, c, tenantPath(tenant)+"/catalog", &request)
}

// Preview returns a record as a spec would have it written.
func (c *Client) Preview(
	ctx context.Context,
	tenant string,
	request connectors.PreviewRequest,
) (connectors.Preview, error) {
	return post[connectors.Preview](ctx, c, tenantPath(tenant)+"/preview", &request)
}

// Events follows a connector's records until ctx ends. Every record that is committed after it returns is yielded.
// The caller must range over the sequence exactly once, which closes the connection. An error is its last element.
func (c *Client) Events(
	ctx context.Context, tenant, name string, tail connectors.Tail,
) (iter.Seq2[connectors.Event, error], error) {
	query := url.Values{"table": tail.Tables, "last": {strconv.Itoa(tail.Last)}}
	path := connectorPath(tenant, name) + "/events?" + query.Encode()
	response, err := c.send(ctx, http.MethodGet, path, nil) //nolint:bodyclose // The sequence closes it.
	if err != nil {
		return nil, err
	}
	return func(yield func(connectors.Event, error) bool) {
		defer response.Body.Close()
		err := sse.Read(response.Body, func(kind string, data []byte) bool {
			event, err := decodeEvent(kind, data)
			return yield(event, err) && err == nil
		})
		if err != nil {
			yield(connectors.Event{}, fmt.Errorf("the stream of events has broken off: %w", err))
		}
	}, nil
}

// decodeEvent decodes a server-sent event. The default kind holds a record, and any other a Problem.
func decodeEvent(kind string, data []byte) (connectors.Event, error) {
	var event connectors.Event
	if kind == "" {
		err := json.Unmarshal(data, &event)
		return event, err
	}
	problem := &Problem{}
	if err := json.Unmarshal(data, problem); err != nil {
		return event, err
	}
	return event, problem
}

// History lists a connector's latest samples, oldest first.
func (c *Client) History(ctx context.Context, tenant, name string) ([]connectors.Sample, error) {
	return listOnePage[connectors.Sample](ctx, c, connectorPath(tenant, name)+"/history")
}

// Groups lists a tenant's consumer groups with their lag.
func (c *Client) Groups(ctx context.Context, tenant string) ([]tenants.Group, error) {
	return listOnePage[tenants.Group](ctx, c, tenantPath(tenant)+"/groups")
}

// Fleet lists the tenants with their health, the least healthy first.
func (c *Client) Fleet(ctx context.Context) iter.Seq2[connectors.Standing, error] {
	return listPages[connectors.Standing](ctx, c, "/v1/fleet", "limit=500")
}

// Workers lists the workers, by host.
func (c *Client) Workers(ctx context.Context) ([]connectors.Worker, error) {
	return listOnePage[connectors.Worker](ctx, c, "/v1/workers")
}
