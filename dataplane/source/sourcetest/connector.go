package sourcetest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/tenants"
)

// waitLimit only ends a test that hangs. No test depends on it for its verdict.
const waitLimit = 2 * time.Minute

// Connector runs the pipeline between a Database and a Kafka, as a worker would. Only the test's goroutine uses it.
type Connector struct {
	Kafka *Kafka
	// Config may be changed while the connector is not running.
	Config pipeline.Config

	t        testing.TB
	commands []connectors.Command
	running  *run
}

// run is one pipeline.
type run struct {
	pipeline *pipeline.Pipeline
	cancel   context.CancelFunc
	done     chan struct{}
	// err is set once done is closed.
	err error
}

// NewConnector provisions a connector of a database's two tables, and writes its first checkpoint.
// The spec may have entries for those tables, and is given its defaults.
func NewConnector(t testing.TB, db Database, kafka *Kafka, spec connectors.Spec) *Connector {
	t.Helper()
	spec.Name = "shop"
	for _, name := range []string{Orders, Users} {
		if !slices.ContainsFunc(spec.Tables, func(entry connectors.TableEntry) bool { return entry.Name == name }) {
			spec.Tables = append(spec.Tables, connectors.TableEntry{Name: name})
		}
	}
	spec = spec.WithDefaults()

	config := db.Provision(spec)
	config.OpenDestination = kafka.Open
	config.MaxRecordBytes = 1 << 20
	config.BufferBytes = pipeline.DefaultBufferBytes
	config.Log = slog.New(slog.DiscardHandler)
	config.Resolved.Revision = 1
	config.Resolved.MetadataTopics = map[connectors.MetadataKind]string{}
	for _, kind := range spec.MetadataKinds() {
		config.Resolved.MetadataTopics[kind] = string(kind)
	}
	for i := range config.Resolved.Routes {
		route := &config.Resolved.Routes[i]
		// A table's topic has the table's name.
		route.Topic = route.Table.Name
		route.Partitions = int32(spec.Topics.Partitions)
		at := slices.IndexFunc(spec.Tables, func(entry connectors.TableEntry) bool { return entry.Name == route.Topic })
		route.Choice = spec.Tables[at].Choice
	}
	if err := pipeline.Initialize(t.Context(), config, tenants.Written{}); err != nil {
		t.Fatal(err)
	}

	c := &Connector{Kafka: kafka, Config: config, t: t}
	t.Cleanup(c.Stop)
	return c
}

// Start starts a new pipeline. Any that is running goes on until it finds itself fenced.
// The result waits for the new one's end, and returns its error.
func (c *Connector) Start() (awaitEnd func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	r := &run{pipeline: pipeline.New(c.Config), cancel: cancel, done: make(chan struct{})}
	r.pipeline.Submit(c.commands...)
	c.running = r
	go func() {
		defer close(r.done)
		r.err = r.pipeline.Run(ctx)
	}()
	c.t.Cleanup(r.stop)
	return func() error {
		c.t.Helper()
		select {
		case <-r.done:
		case <-time.After(waitLimit):
			c.t.Fatalf("the pipeline is still running, and is %+v", r.pipeline.Status())
		}
		return r.err
	}
}

func (r *run) stop() {
	r.cancel()
	<-r.done
}

// Stop stops the pipeline that was started last.
func (c *Connector) Stop() {
	if c.running != nil {
		c.running.stop()
	}
}

// Status returns that of the pipeline that was started last.
func (c *Connector) Status() pipeline.Status { return c.running.pipeline.Status() }

// Submit gives the connector a command, which it keeps across pipelines.
func (c *Connector) Submit(command connectors.Command) (id string) {
	command.Serial = int64(len(c.commands) + 1)
	command.ID = fmt.Sprint("command-", command.Serial)
	c.commands = append(slices.Clip(c.commands), command)
	c.running.pipeline.Submit(c.commands...)
	return command.ID
}

// Await waits until a condition returns nil.
func (c *Connector) Await(condition func() error) {
	c.t.Helper()
	for deadline := time.Now().Add(waitLimit); ; time.Sleep(20 * time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("still waiting after %s: %v\nThe pipeline is %+v", waitLimit, err, c.Status())
		}
	}
}

// AwaitStreaming waits until the connector has taken all of its commands, and has no snapshot or doubt left.
func (c *Connector) AwaitStreaming() {
	c.t.Helper()
	c.Await(func() error {
		status := c.Status()
		isChecking := func(table connectors.TableStatus) bool { return table.Checking != "" }
		isBusy := status.LastCommand < int64(len(c.commands)) || slices.ContainsFunc(status.Tables, isChecking)
		if status.State != connectors.Streaming || isBusy {
			return errors.New("the connector is not only streaming")
		}
		return nil
	})
}

// AwaitNotification waits for one of which something is true, and returns it.
func (c *Connector) AwaitNotification(matches func(connectors.Notification) bool) (found connectors.Notification) {
	c.t.Helper()
	c.Await(func() error {
		notifications := c.Status().Notifications
		i := slices.IndexFunc(notifications, matches)
		if i < 0 {
			return errors.New("the notification has not come")
		}
		found = notifications[i]
		return nil
	})
	return found
}

// Verify compares all tables with their topics, and returns the result.
func (c *Connector) Verify() connectors.Verification {
	c.t.Helper()
	id := c.Submit(connectors.Command{Type: connectors.Verify})
	return *c.AwaitNotification(func(n connectors.Notification) bool {
		return n.Verification != nil && n.Verification.ID == id
	}).Verification
}
