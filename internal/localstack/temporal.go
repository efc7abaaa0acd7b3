package localstack

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
)

// Temporal is Temporal's development server, with its state in SQLite.
type Temporal struct {
	program, dir string
	port         int
	process      *Process
}

// Address returns the server's host and port.
func (t *Temporal) Address() string { return loopback(t.port) }

// NewTemporal returns a server that has yet to start, with its folder in dir.
func NewTemporal(dir string, programs Programs, port int) *Temporal {
	return &Temporal{program: programs.Temporal, dir: filepath.Join(dir, "temporal"), port: port}
}

// Kill ends the server at once.
func (t *Temporal) Kill() { t.process.Stop(syscall.SIGKILL) }

// Start returns once the server answers.
func (t *Temporal) Start(ctx context.Context) (err error) {
	if err := requireFree(ctx, "Temporal", t.port); err != nil {
		return err
	}
	if err := os.MkdirAll(t.dir, 0o700); err != nil {
		return err
	}
	cmd := command(t.program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", strconv.Itoa(t.port),
		"--db-filename", filepath.Join(t.dir, "temporal.db"), "--log-level", "error",
		"--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL")
	t.process, err = Spawn("Temporal", cmd, filepath.Join(t.dir, "log"), syscall.SIGKILL)
	if err != nil {
		return err
	}
	return t.process.awaitReady(ctx, func(ctx context.Context) error {
		c, err := client.DialContext(ctx, client.Options{HostPort: t.Address(), Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			return err
		}
		defer c.Close()
		_, err = c.WorkflowService().DescribeNamespace(ctx,
			&workflowservice.DescribeNamespaceRequest{Namespace: client.DefaultNamespace})
		return err
	})
}
