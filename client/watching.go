package client

import (
	"cmp"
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

// Identity says whose the client's key is.
func (c *Client) Identity(ctx context.Context) (tenants.Identity, error) {
	return call[tenants.Identity](ctx, c, http.MethodGet, "/v1/me", noBody)
}

// Catalog checks a server and lists a database's tables.
func (c *Client) Catalog(ctx context.Context, tenant string, request connectors.CatalogRequest) (connectors.Catalog, error) {
	return call[connectors.Catalog](ctx, c, http.MethodPost, tenantPath(tenant)+"/catalog", &request)
}

// Preview returns a record as a spec would have it written.
func (c *Client) Preview(ctx context.Context, tenant string, request connectors.PreviewRequest) (connectors.Preview, error) {
	return call[connectors.Preview](ctx, c, http.MethodPost, tenantPath(tenant)+"/preview", &request)
}

// Events follows a connector's records until ctx ends. Whatever is committed after it returns will
// come. The sequence can be walked once, and an error is the last thing that it yields.
func (c *Client) Events(ctx context.Context, tenant, name string, tail connectors.Tail) (iter.Seq2[connectors.Event, error], error) {
	query := url.Values{"table": tail.Tables, "last": {strconv.Itoa(tail.Last)}}
	stream, err := c.send(ctx, http.MethodGet, connectorPath(tenant, name)+"/events?"+query.Encode(), nil) //nolint:bodyclose // The sequence closes it.
	return func(yield func(connectors.Event, error) bool) {
		defer stream.Body.Close()
		if err := sse.Read(stream.Body, func(kind string, data []byte) bool {
			var event connectors.Event
			if kind == "" {
				err := json.Unmarshal(data, &event)
				return yield(event, err) && err == nil
			}
			problem := &Problem{}
			yield(event, cmp.Or(json.Unmarshal(data, problem), error(problem)))
			return false
		}); err != nil {
			yield(connectors.Event{}, fmt.Errorf("the stream of events has broken off: %w", err))
		}
	}, err
}

// History lists a connector's latest samples, oldest first.
func (c *Client) History(ctx context.Context, tenant, name string) ([]connectors.Sample, error) {
	return whole[connectors.Sample](ctx, c, connectorPath(tenant, name)+"/history")
}

// Groups lists a tenant's consumer groups with their lag.
func (c *Client) Groups(ctx context.Context, tenant string) ([]tenants.Group, error) {
	return whole[tenants.Group](ctx, c, tenantPath(tenant)+"/groups")
}

// Fleet lists the tenants, those that are doing worst first.
func (c *Client) Fleet(ctx context.Context) iter.Seq2[connectors.Standing, error] {
	return all[connectors.Standing](ctx, c, "/v1/fleet", "limit=500")
}

// Workers lists the workers, by host.
func (c *Client) Workers(ctx context.Context) ([]connectors.Worker, error) {
	return whole[connectors.Worker](ctx, c, "/v1/workers")
}
