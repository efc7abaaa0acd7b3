// Package standalone runs one connector with no control plane. It makes its own topics, publication
// and slot, and keeps its record of them beside the engine's checkpoint.
package standalone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
)

// Options describes a run.
type Options struct {
	// Spec is valid, and has its defaults.
	Spec connectors.Spec
	// Kafka holds both records and state. If it has no brokers, records go to Handler, or if that is nil, to Out as JSON lines.
	Kafka   kafka.Cluster
	Handler Handler
	Out     io.Writer
	// StateDir is for a run without Kafka. If it is empty, the run begins afresh and leaves nothing behind.
	StateDir string

	MaxRecordBytes int
	// UntilCaughtUp ends the run once all that was committed before it has been sent.
	UntilCaughtUp bool
	// Recopy heals whatever needs a copy, or if nothing does, copies every table again.
	Recopy bool

	Log *slog.Logger
}

// check refuses what only a control plane, Kafka or lasting state could carry out.
func (o Options) check() error {
	key, value := o.Spec.Format.Encodings()
	switch toKafka := len(o.Kafka.Brokers) > 0; {
	case !toKafka && (key != "json" || value != "json"):
		return field.Invalid("format.encoding", "records that do not go to Kafka are JSON: remove it, and format.keyEncoding")
	case o.Spec.Format.UsesOwnRegistry():
		return field.Invalid("format.registry", "name one: without a control plane there is no built-in registry")
	case !toKafka && o.StateDir == "" && o.Spec.Source.Slot != "":
		return field.Invalid("source.slot", "give --kafka or --state-dir: a run that keeps no state would use up the slot and drop it")
	}
	return nil
}

// runner is one process's hold on a connector.
type runner struct {
	Options
	db     *pgdb.DB
	target target
	ledger ledger
}

// dial has no guard: the spec is its reader's own.
var dial = new(net.Dialer).DialContext

func with(ctx context.Context, options Options, work func(*runner) error) (err error) {
	if err := options.check(); err != nil {
		return err
	}
	r := &runner{Options: options}
	if r.db, err = pgdb.Open(options.Spec.Source, dial); err != nil {
		return err
	}
	defer r.db.Close()
	if len(options.Kafka.Brokers) > 0 {
		r.target, err = openCluster(ctx, options)
	} else {
		r.Spec = unpartitioned(r.Spec)
		r.target, err = openLocal(options)
	}
	if err != nil {
		return err
	}
	defer r.target.close()
	if err := r.load(ctx); err != nil {
		return err
	}
	return work(r)
}

// Run streams until ctx ends, or until a person is needed, which is an error.
func Run(ctx context.Context, options Options) error {
	return with(ctx, options, func(r *runner) error {
		if len(options.Kafka.Brokers) > 0 || options.StateDir != "" {
			_, err := r.run(ctx)
			return err
		}
		// What is there was left by a run that was killed.
		if err := r.remove(ctx, false); err != nil {
			return err
		}
		_, err := r.run(ctx)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
		defer cancel()
		if left := r.remove(ctx, false); left != nil {
			r.Log.ErrorContext(ctx, "the slot is still on the source: run this again with --remove", "slot", r.ledger.ID.ObjectName(), "error", left)
			err = cmp.Or(err, left)
		}
		return err
	})
}

// Verify catches up, and compares the topics with their tables.
func Verify(ctx context.Context, options Options, repair bool) (result connectors.Verification, err error) {
	options.UntilCaughtUp = true
	order := connectors.Command{ID: secret.NewID(), Type: connectors.Verify, Repair: repair}
	err = with(ctx, options, func(r *runner) error {
		began := time.Now()
		verifications, err := r.run(ctx, order)
		i := slices.IndexFunc(verifications, func(v connectors.Verification) bool { return v.ID == order.ID })
		if i < 0 {
			return cmp.Or(err, errors.New("the run ended before its verification"))
		}
		result = verifications[i]
		result.CreatedAt, result.FinishedAt = began.UTC(), time.Now().UTC()
		return err
	})
	return result, err
}

// Remove drops the slot, the publication and the state, and with topics, the topics that runs have made.
func Remove(ctx context.Context, options Options, topics bool) error {
	return with(ctx, options, func(r *runner) error {
		if r.ledger.ID == "" {
			return fmt.Errorf("there is no state of a connector named %q: give the --kafka or --state-dir that it ran with", options.Spec.Name)
		}
		return r.remove(ctx, topics)
	})
}
