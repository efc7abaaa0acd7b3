package workflows

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"go.temporal.io/api/workflowservice/v1"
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
	// TLS is nil for plain text, and APIKey is empty if none is needed.
	TLS    *tls.Config
	APIKey string
}

// Client starts and signals the workflows.
type Client struct {
	temporal             client.Client
	namespace, taskQueue string
	// serving says that this process has begun to run workflows.
	serving atomic.Bool
}

// NewClient connects when first used.
func NewClient(config Config, logger *slog.Logger) (*Client, error) {
	options := client.Options{
		HostPort:          config.Address,
		Namespace:         config.Namespace,
		ConnectionOptions: client.ConnectionOptions{TLS: config.TLS, TLSDisabled: config.TLS == nil},
		Logger:            log.NewStructuredLogger(slog.New(warningsOnly{logger.Handler()})),
	}
	if config.APIKey != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(config.APIKey)
	}
	temporal, err := client.NewLazyClient(options)
	if err != nil {
		return nil, fmt.Errorf("make Temporal client: %w", err)
	}
	return &Client{temporal: temporal, namespace: config.Namespace, taskQueue: config.TaskQueue}, nil
}

// Close ends the connection.
func (c *Client) Close() { c.temporal.Close() }

// Ready fails unless Temporal has our namespace and Serve runs workflows in it. Temporal's own health
// check would say nothing of the namespace, and an API key for one namespace may not call it.
func (c *Client) Ready(ctx context.Context) error {
	request := &workflowservice.DescribeNamespaceRequest{Namespace: c.namespace}
	if _, err := c.temporal.WorkflowService().DescribeNamespace(ctx, request); err != nil {
		return err
	}
	if !c.serving.Load() {
		return errors.New("the workflows have yet to begin")
	}
	return nil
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

// warningsOnly keeps the SDK's routine messages out of our log.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

func (h warningsOnly) WithAttrs(attrs []slog.Attr) slog.Handler {
	return warningsOnly{h.Handler.WithAttrs(attrs)}
}
