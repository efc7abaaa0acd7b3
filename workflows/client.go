package workflows

import (
	"context"
	"log/slog"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// Config says which Temporal to use.
type Config struct {
	Address, Namespace string
	// TaskQueue also prefixes the schedules, so that several installations can share a namespace.
	TaskQueue string
}

// Client starts and signals the workflows.
type Client struct {
	temporal  client.Client
	taskQueue string
}

// NewClient connects when first used.
func NewClient(config Config, logger *slog.Logger) (*Client, error) {
	temporal, err := client.NewLazyClient(client.Options{
		HostPort: config.Address, Namespace: config.Namespace,
		Logger: log.NewStructuredLogger(slog.New(warningsOnly{logger.Handler()})),
	})
	return &Client{temporal: temporal, taskQueue: config.TaskQueue}, err
}

// Close ends the connection.
func (c *Client) Close() { c.temporal.Close() }

// Ping reports whether Temporal answers.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.temporal.CheckHealth(ctx, nil)
	return err
}

// TenantChanged tells a tenant's workflow of a new generation, starting it if need be.
func (c *Client) TenantChanged(ctx context.Context, id tenants.ID, generation int64) error {
	return c.signal(ctx, "Tenant", string(id), generation)
}

// ConnectorChanged tells a connector's workflow of a new generation, starting it if need be.
func (c *Client) ConnectorChanged(ctx context.Context, id connectors.ID, generation int64) error {
	return c.signal(ctx, "Connector", string(id), generation)
}

func (c *Client) signal(ctx context.Context, workflowType, id string, generation int64) error {
	_, err := c.temporal.SignalWithStartWorkflow(ctx, workflowType+"/"+id, changedSignal, generation,
		client.StartWorkflowOptions{TaskQueue: c.taskQueue}, workflowType, Input{ID: id})
	return err
}

// warningsOnly keeps the SDK's account of its routine out of our log.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

func (h warningsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningsOnly{h.Handler.WithAttrs(attrs)}
}
