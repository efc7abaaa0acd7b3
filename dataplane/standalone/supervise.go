package standalone

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	statusInterval = 200 * time.Millisecond
	// rediscoveryInterval is how often the tables that were left out are looked at again. A right may have been
	// granted meanwhile.
	rediscoveryInterval = time.Minute
)

// supervisor runs one pipeline after another for a connector, and acts on their status. It begins a new epoch after a
// gap if that is allowed, and replaces the pipeline when tables or routed topics are added.
type supervisor struct {
	runner *runner
	// until is the position at which a run that only catches up ends.
	until string
	// commands are given to every pipeline. Their serial numbers make each take effect once.
	commands      []connectors.Command
	verifications []connectors.Verification

	// logged is the status that was last logged.
	logged pipeline.Status
	// warned is the percentage of the log's retention that was last warned of.
	warned int
	// unrouted is the fingerprint of the unrouted tables when they were last looked at, and unroutedAt that time.
	unrouted   string
	unroutedAt time.Time
}

// run carries out commands beside the stream, and returns the verifications that have ended.
func (r *runner) run(ctx context.Context, commands ...connectors.Command) ([]connectors.Verification, error) {
	if r.options.Recopy && r.state.Stage == ready {
		recopy, _ := connectors.SnapshotRequest{}.Command(r.state.Tables, r.options.Spec.Syntax())
		recopy.ID = "--recopy"
		commands = slices.Insert(commands, 0, recopy)
	}
	for i := range commands {
		commands[i].Serial = time.Now().UnixMicro() + int64(i)
	}
	s := &supervisor{runner: r, commands: commands}
	err := s.runEpochs(ctx)
	switch {
	case connectors.IsGap(err):
		err = fmt.Errorf("%w Changes may have been lost: --recopy takes a new snapshot of the tables", err)
	case errors.Is(err, kafka.ErrFenced):
		err = fmt.Errorf("another run of %q on this Kafka has taken over, or this one stood still for over a minute: "+
			"run it again if it is the only one", r.options.Spec.Name)
	case errors.Is(err, pipeline.ErrFinished):
		err = r.finish(ctx)
	}
	return s.verifications, err
}

// runEpochs begins a new epoch after each gap that it may heal: the first under Recopy, and all under onGap: recopy.
func (s *supervisor) runEpochs(ctx context.Context) error {
	r := s.runner
	for {
		err := s.runEpoch(ctx)
		mayHeal := r.options.Recopy || r.options.Spec.OnGap == connectors.Recopy
		if !connectors.IsGap(err) || !mayHeal {
			return err
		}
		r.log.WarnContext(ctx, "taking a new snapshot of every table", "reason", err)
		r.options.Recopy = false
		s.commands = slices.DeleteFunc(s.commands, func(command connectors.Command) bool { return command.Stale })
		if err := r.endEpoch(ctx); err != nil {
			return err
		}
	}
}

func (s *supervisor) runEpoch(ctx context.Context) error {
	r := s.runner
	prepare := r.provision
	if r.state.Stage == ready {
		prepare = r.update
	}
	if err := prepare(ctx); err != nil {
		return err
	}
	if r.options.UntilCaughtUp {
		position, err := r.admin.CurrentPosition(ctx)
		if err != nil {
			return err
		}
		s.until = position
	}
	for {
		replaced, err := s.runPipeline(ctx)
		if err != nil || !replaced {
			return err
		}
	}
}

// runPipeline runs one pipeline to its end. It reports whether it has stopped it for a new resolved spec.
func (s *supervisor) runPipeline(ctx context.Context) (replaced bool, err error) {
	config := s.runner.pipelineConfig()
	config.Until = s.until
	p := pipeline.New(config)
	p.Submit(s.commands...)
	running, cancel := context.WithCancel(ctx)
	var outcome error
	done := make(chan struct{})
	go func() {
		defer close(done)
		outcome = p.Run(running)
	}()
	stop := sync.OnceFunc(func() {
		cancel()
		<-done
		s.observe(ctx, p)
	})
	defer stop()

	tick := time.Tick(statusInterval)
	for {
		select {
		case <-done:
			return false, outcome
		case err := <-s.runner.target.failure():
			return false, err
		case <-tick:
		}
		next, changed, err := s.react(ctx, s.observe(ctx, p))
		if err != nil {
			return false, err
		}
		if changed {
			return true, s.runner.applyWhileStreaming(ctx, next, stop)
		}
	}
}

// react returns the next resolved spec if a status calls for one, and an error if it calls for a person.
func (s *supervisor) react(
	ctx context.Context, status pipeline.Status,
) (next connectors.ResolvedSpec, changed bool, err error) {
	r := s.runner
	switch {
	case status.State == connectors.Blocked:
		return next, false, errors.New(strings.TrimSpace(status.Reason + " " + status.RowData))
	case len(status.WantedTopics) > 0:
		next, err = r.withRoutedTopics(ctx, status.WantedTopics)
		return next, true, err
	case !s.isDiscoveryDue(status):
		return next, false, nil
	}
	s.unrouted = status.Unrouted
	s.unroutedAt = time.Now()
	next, changed, err = r.discover(ctx)
	if err != nil {
		r.log.WarnContext(ctx, "new tables not looked at", "error", err)
	}
	return next, changed, nil
}

func (s *supervisor) isDiscoveryDue(status pipeline.Status) bool {
	if s.runner.options.UntilCaughtUp || status.Unrouted == "" {
		return false
	}
	return status.Unrouted != s.unrouted || time.Since(s.unroutedAt) >= rediscoveryInterval
}

// observe returns a pipeline's status, having logged what is new in it and noted it in the run's state.
func (s *supervisor) observe(ctx context.Context, p *pipeline.Pipeline) pipeline.Status {
	r := s.runner
	status := p.Status()
	s.logState(ctx, status)
	s.warnOfExpiry(ctx, status)
	for _, notification := range status.Notifications {
		if notification.Serial <= r.state.LastNotification {
			continue
		}
		r.log.InfoContext(ctx, "notice", "kind", notification.Kind, "message", notification.Message)
		r.state.LastNotification = notification.Serial
		if notification.Verification != nil {
			s.verifications = append(s.verifications, *notification.Verification)
		}
	}
	p.Acknowledge(r.state.LastNotification)
	if status.Tables != nil {
		r.state.Tables = status.Tables
	}
	return status
}

func (s *supervisor) logState(ctx context.Context, status pipeline.Status) {
	r := s.runner
	delivering := status.State == connectors.Streaming || status.State == connectors.Snapshotting
	switch {
	case delivering && status.State != s.logged.State:
		r.log.InfoContext(ctx, "state", append([]any{"now", status.State}, r.objectNames()...)...)
	case status.State == connectors.Retrying && status.Reason != s.logged.Reason:
		r.log.WarnContext(ctx, "state", "now", status.State, "reason", status.Reason)
	}
	s.logged = status
}

// warnOfExpiry logs the warnings that a server would send as alerts, before the log that the connector needs expires.
func (s *supervisor) warnOfExpiry(ctx context.Context, status pipeline.Status) {
	if status.CurrentAsOf.IsZero() { // The lag is not known yet.
		return
	}
	retention := status.Slot.RetentionAt(time.Since(status.CurrentAsOf))
	warned, warning := retention.Judge(s.warned)
	s.warned = warned
	if warning != "" {
		s.runner.log.WarnContext(ctx, "notice",
			"kind", tenants.LogExpiring, "message", warning, "secondsLeft", retention.SecondsLeft)
	}
}

// finish ends a run that has done all that it was to do. That is an error if a table needs a snapshot.
func (r *runner) finish(ctx context.Context) error {
	errs := []error{r.saveFinished(ctx)}
	for _, table := range r.state.Tables {
		if table.Dropped {
			errs = append(errs,
				fmt.Errorf("%s Take it out of the spec, or under a wildcard, let go of it by --recopy", table.Stale))
		} else if table.NeedsCopy() {
			errs = append(errs, fmt.Errorf("%s Its topic needs a copy, which --recopy makes", table.Stale))
		}
	}
	return errors.Join(errs...)
}

// saveFinished saves the state. A connector that only takes a snapshot also gives up its slot.
func (r *runner) saveFinished(ctx context.Context) error {
	if r.options.Spec.Snapshot.Mode != connectors.SnapshotOnly {
		return r.save(ctx)
	}
	if err := r.endEpoch(ctx); err != nil {
		return err
	}
	return r.clearLastEpoch(ctx)
}
