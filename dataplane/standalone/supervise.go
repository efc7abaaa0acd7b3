package standalone

import (
	"cmp"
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
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// errRelaid ends an engine so that another can take up a new layout.
var errRelaid = errors.New("the layout has changed")

// supervisor does for one run what a worker and the workflows do for a tenant's connector.
type supervisor struct {
	*runner
	until         string
	orders        []connectors.Command
	verifications []connectors.Verification

	shown      pipeline.Status
	unrouted   string
	unroutedAt time.Time
}

// run carries out orders beside the stream, and returns the verifications that have ended.
func (r *runner) run(ctx context.Context, orders ...connectors.Command) ([]connectors.Verification, error) {
	if r.Recopy && r.ledger.Stage == ready {
		recopy, _ := connectors.SnapshotRequest{}.Command(r.ledger.Tables)
		recopy.ID = "--recopy"
		orders = slices.Insert(orders, 0, recopy)
	}
	for i := range orders {
		orders[i].Serial = time.Now().UnixMicro() + int64(i)
	}
	s := &supervisor{runner: r, orders: orders}
	err := s.runEpoch(ctx)
	for connectors.IsGap(err) && (r.Recopy || r.Spec.OnGap == connectors.Recopy) {
		r.Log.WarnContext(ctx, "copying every table anew", "reason", err)
		r.Recopy, s.orders = false, slices.DeleteFunc(s.orders, func(o connectors.Command) bool { return o.Stale })
		if err = r.endEpoch(ctx); err == nil {
			err = s.runEpoch(ctx)
		}
	}
	switch {
	case connectors.IsGap(err):
		err = fmt.Errorf("%w Changes may have been lost: --recopy copies the tables anew", err)
	case errors.Is(err, kafka.ErrFenced):
		err = fmt.Errorf("another run of %q on this Kafka has taken over, or this one stood still for over a minute: run it again if it is the only one", r.Spec.Name)
	case errors.Is(err, pipeline.ErrFinished):
		err = s.finish(ctx)
	}
	return s.verifications, err
}

func (s *supervisor) runEpoch(ctx context.Context) error {
	prepare := s.provision
	if s.ledger.Stage == ready {
		prepare = s.followSpec
	}
	if err := prepare(ctx); err != nil {
		return err
	}
	if s.UntilCaughtUp {
		now, err := pgdb.ReadVisibility(ctx, s.db.Catalog())
		if s.until = now.Position.String(); err != nil {
			return err
		}
	}
	for {
		if err := s.runEngine(ctx); !errors.Is(err, errRelaid) {
			return err
		}
	}
}

func (s *supervisor) runEngine(ctx context.Context) error {
	config := s.engineConfig()
	config.Until = s.until
	e := pipeline.New(config)
	e.Submit(s.orders...)
	running, cancel := context.WithCancel(ctx)
	var outcome error
	done := make(chan struct{})
	go func() {
		defer close(done)
		outcome = e.Run(running)
	}()
	stop := sync.OnceFunc(func() {
		cancel()
		<-done
		s.show(ctx, e)
	})
	defer stop()

	for tick := time.Tick(200 * time.Millisecond); ; {
		select {
		case <-done:
			return outcome
		case err := <-s.target.failure():
			return err
		case <-tick:
		}
		status := s.show(ctx, e)
		if status.State == connectors.Blocked {
			return errors.New(strings.TrimSpace(status.Reason + " " + status.RowData))
		}
		if len(status.WantedTopics) > 0 {
			return cmp.Or(s.addOutlets(ctx, status.WantedTopics, stop), errRelaid)
		}
		// Tables that were left out are looked at again now and then: a right may have been granted.
		if s.UntilCaughtUp || status.Unrouted == "" || status.Unrouted == s.unrouted && time.Since(s.unroutedAt) < time.Minute {
			continue
		}
		s.unrouted, s.unroutedAt = status.Unrouted, time.Now()
		if changed, err := s.discover(ctx, stop); changed {
			return cmp.Or(err, errRelaid)
		} else if err != nil {
			s.Log.WarnContext(ctx, "new tables not looked at", "error", err)
		}
	}
}

// show logs what is new of an engine.
func (s *supervisor) show(ctx context.Context, e *pipeline.Pipeline) pipeline.Status {
	status := e.Status()
	if status.State != s.shown.State && (status.State == connectors.Streaming || status.State == connectors.Snapshotting) {
		s.Log.InfoContext(ctx, "state", "now", status.State, "slot", s.slot())
	} else if status.State == connectors.Retrying && status.Reason != s.shown.Reason {
		s.Log.WarnContext(ctx, "state", "now", status.State, "reason", status.Reason)
	}
	for _, notice := range status.Notifications {
		if notice.Serial <= s.ledger.Told {
			continue
		}
		s.Log.InfoContext(ctx, "notice", "kind", notice.Kind, "message", notice.Message)
		if s.ledger.Told = notice.Serial; notice.Verification != nil {
			s.verifications = append(s.verifications, *notice.Verification)
		}
	}
	e.Acknowledge(s.ledger.Told)
	if s.shown = status; status.Tables != nil {
		s.ledger.Tables = status.Tables
	}
	return status
}

// finish ends a run that has done all that it was to do. That is an error if a table needs a copy.
func (s *supervisor) finish(ctx context.Context) (err error) {
	if s.Spec.Snapshot.Mode != connectors.SnapshotOnly {
		err = s.save(ctx)
	} else if err = s.endEpoch(ctx); err == nil {
		err = s.clear(ctx)
	}
	for _, table := range s.ledger.Tables {
		if table.Dropped {
			err = errors.Join(err, fmt.Errorf("%s Take it out of the spec, or under a wildcard, let go of it by --recopy", table.Stale))
		} else if table.NeedsCopy() {
			err = errors.Join(err, fmt.Errorf("%s Its topic needs a copy, which --recopy makes", table.Stale))
		}
	}
	return err
}
