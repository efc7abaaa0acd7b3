package dataplane

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/internal/store"
)

// runner is what the worker uses of a *pipeline.Pipeline.
type runner interface {
	Run(context.Context) error
	Status() pipeline.Status
	Submit(...connectors.Command)
	Acknowledge(serial int64)
}

// stream is one leased connector's running pipeline. It is never reconfigured: any change but to the tenant's quotas
// stops it, and the next lease starts another. Only the worker's own goroutine changes it.
type stream struct {
	id     connectors.ID
	name   string
	tenant store.Tenant
	// These four are what the stream started under.
	generation, epoch, revision int64
	tenantSettings              string

	pipeline runner
	cancel   context.CancelFunc
	done     chan struct{}
	// outcome may be read once done is closed.
	outcome  error
	stopping bool

	// lastCommand is the serial of the last command that the pipeline was given.
	lastCommand int64
	reporter    *reporter
}

func (w *Worker) start(
	ctx context.Context, tenant *tenantState, c store.Connector, resolved connectors.ResolvedSpec,
) *stream {
	ctx, cancel := context.WithCancel(ctx)
	s := &stream{
		id:             c.ID,
		name:           c.Name,
		tenant:         tenant.row,
		generation:     c.Generation,
		epoch:          c.Epoch,
		revision:       resolved.Revision,
		tenantSettings: tenant.startupSettings(),
		cancel:         cancel,
		done:           make(chan struct{}),
		lastCommand:    c.AppliedCommand,
		reporter:       newReporter(w.store, w.id),
	}
	log := w.log.With("tenant", tenant.row.Name, "connector", c.Name)
	config, err := w.access.PipelineConfig(tenant.row, tenant.writer, c, resolved, w.log)
	if err != nil {
		log.ErrorContext(ctx, "secrets unreadable", "error", err)
		s.pipeline = unreadableSecrets{}
		context.AfterFunc(ctx, func() { close(s.done) })
		return s
	}

	config.Share = tenant.share
	config.Buffers = tenant.buffers
	config.LargeMessages = tenant.largeMessages
	s.pipeline = w.newPipeline(config)
	go func() {
		defer w.wakeUp()
		defer close(s.done)
		defer cancel()
		log.InfoContext(ctx, "stream started")
		s.outcome = s.pipeline.Run(ctx)
		if s.outcome == nil || errors.Is(s.outcome, pipeline.ErrFinished) {
			log.InfoContext(ctx, "stream stopped")
		} else {
			log.WarnContext(ctx, "stream ended", "error", s.outcome)
		}
	}()
	return s
}

// isCurrent reports whether the stream runs, and runs what the lease calls for.
func (s *stream) isCurrent(lease store.ConnectorLeasesRow, tenant *tenantState) bool {
	sameConfig := s.epoch == lease.Epoch && s.revision == lease.ResolvedRevision
	return !s.stopping && sameConfig && s.tenantSettings == tenant.startupSettings()
}

// submitCommands gives the pipeline the commands that have been queued for it.
//
// While the resolved spec is being updated, a snapshot or a verification may be meant for a table that the update
// adds. Such a command is held back, and so are all after it, since commands take effect in order.
func (s *stream) submitCommands(ctx context.Context, db configStore, lease store.ConnectorLeasesRow) error {
	if lease.LastCommand <= s.lastCommand {
		return nil
	}
	commands, err := db.Commands(ctx, s.id)
	if err != nil {
		return fmt.Errorf("read commands: %w", err)
	}
	firstHeld := slices.IndexFunc(commands, func(c connectors.Command) bool {
		// A command that was queued after the lease was read may have come with an update that the lease does not show.
		if c.Serial > lease.LastCommand {
			return true
		}
		readsTables := c.Type == connectors.ExecuteSnapshot || c.Type == connectors.Verify
		return c.Serial > s.lastCommand && readsTables && lease.StoredPhase.Updating()
	})
	if firstHeld >= 0 {
		commands = commands[:firstHeld]
	}
	if len(commands) > 0 {
		s.pipeline.Submit(commands...)
		s.lastCommand = commands[len(commands)-1].Serial
	}
	return nil
}

func (s *stream) stop() {
	s.stopping = true
	s.cancel()
}

func (s *stream) ended() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// unreadableSecrets stands in for the pipeline of a connector whose secrets the worker cannot decrypt.
// The worker keeps the lease, so that the status says what is wrong.
type unreadableSecrets struct{}

func (unreadableSecrets) Run(context.Context) error    { return nil }
func (unreadableSecrets) Submit(...connectors.Command) {}
func (unreadableSecrets) Acknowledge(int64)            {}

func (unreadableSecrets) Status() pipeline.Status {
	return pipeline.Status{
		State:  connectors.Blocked,
		Reason: "The worker cannot decrypt the connector's secrets. Ask the operator to check its encryption keys.",
	}
}
