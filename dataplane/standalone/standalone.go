// Package standalone runs one connector with no control plane. It makes its own topics, publication
// and slot, and keeps its record of them
// beside the pipeline's checkpoint. The steps are those of package provision.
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
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/adapters"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/tenants"
)

// Options describes a run.
type Options struct {
	// Spec is valid, and has its defaults.
	Spec connectors.Spec
	// Kafka holds both records and state. If it has no brokers, records go to Handler,
	// or if that is nil, to Out as JSON lines.
	Kafka   kafka.Cluster
	Handler Handler
	Out     io.Writer
	// StateDir is for a run without Kafka. If it is empty, the run begins afresh and leaves nothing behind.
	StateDir string

	MaxRecordBytes int
	// UntilCaughtUp ends the run once all that was committed before it has been sent.
	UntilCaughtUp bool
	// Recopy takes a new snapshot of the tables that need one, or if none does, of every table.
	Recopy bool

	Log *slog.Logger
}

func (o Options) toKafka() bool { return len(o.Kafka.Brokers) > 0 }

// keepsState reports whether a later run goes on where this one ends.
func (o Options) keepsState() bool { return o.toKafka() || o.StateDir != "" }

// check refuses what only a control plane, Kafka or lasting state could carry out.
func (o Options) check() error {
	key, value := o.Spec.Format.Encodings()
	isJSON := key == "json" && value == "json"
	switch {
	case !o.toKafka() && !isJSON:
		return field.Invalid("format.encoding",
			"records that do not go to Kafka are JSON: remove it, and format.keyEncoding")
	case o.Spec.Format.UsesOwnRegistry():
		return field.Invalid("format.registry", "name one: without a control plane there is no built-in registry")
	case !o.keepsState() && o.Spec.Source.Slot != "":
		return field.Invalid("source.slot",
			"give --kafka or --state-dir: a run that keeps no state would use up the slot and drop it")
	case !o.keepsState() && o.Spec.Source.TakesOver():
		return field.Invalid("source.offset",
			"give --kafka or --state-dir: a run that keeps no state would begin at the offset every time")
	}
	return nil
}

// runner is one process's hold on a connector: its database, its target, and the state that earlier runs have left.
// One goroutine uses it.
type runner struct {
	options Options
	log     *slog.Logger
	adapter source.Adapter
	admin   source.Admin
	target  target
	state   runState
	// initialize writes an epoch's first checkpoint.
	initialize func(context.Context, pipeline.Config, tenants.Written) error
}

// dial has no address guard, because whoever runs the process has written the spec.
var dial = new(net.Dialer).DialContext

// openRunner reads the state of earlier runs. The caller closes the result.
func openRunner(ctx context.Context, options Options) (*runner, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	if !options.toKafka() {
		options.Spec = unpartitioned(options.Spec)
	}
	adapter := adapters.For(options.Spec.Source)
	admin, err := adapter.OpenAdmin(options.Spec.Source, dial)
	if err != nil {
		return nil, err
	}
	r := &runner{options: options, log: options.Log, adapter: adapter, admin: admin, initialize: pipeline.Initialize}
	if options.toKafka() {
		r.target, err = openCluster(ctx, options)
	} else {
		r.target, err = openLocal(options)
	}
	if err != nil {
		admin.Close()
		return nil, err
	}
	if err := r.load(ctx); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *runner) close() {
	r.target.close()
	r.admin.Close()
}

// Run streams until ctx ends, or until a person is needed, which is an error.
func Run(ctx context.Context, options Options) error {
	r, err := openRunner(ctx, options)
	if err != nil {
		return err
	}
	defer r.close()
	if !options.keepsState() {
		return r.runAndRemove(ctx)
	}
	_, err = r.run(ctx)
	return err
}

// runAndRemove is a run that leaves nothing behind.
func (r *runner) runAndRemove(ctx context.Context) error {
	// Any state was left by a run that was killed.
	if err := r.remove(ctx, false); err != nil {
		return err
	}
	_, runErr := r.run(ctx)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
	defer cancel()
	removeErr := r.remove(ctx, false)
	if removeErr != nil && len(r.objects()) > 0 {
		r.log.ErrorContext(ctx, "the slot is still on the source: run this again with --remove",
			"slot", r.state.ID.ObjectName(), "error", removeErr)
	}
	return cmp.Or(runErr, removeErr)
}

// Verify catches up, and compares the topics with their tables. If the verification has ended, its result is valid
// even with an error.
func Verify(ctx context.Context, options Options, repair bool) (connectors.Verification, error) {
	options.UntilCaughtUp = true
	r, err := openRunner(ctx, options)
	if err != nil {
		return connectors.Verification{}, err
	}
	defer r.close()
	command := connectors.Command{ID: secret.NewID(), Type: connectors.Verify, Repair: repair}
	began := time.Now()
	verifications, err := r.run(ctx, command)
	i := slices.IndexFunc(verifications, func(v connectors.Verification) bool { return v.ID == command.ID })
	if i < 0 {
		return connectors.Verification{}, cmp.Or(err, errors.New("the run ended before its verification"))
	}
	result := verifications[i]
	result.CreatedAt = began.UTC()
	result.FinishedAt = time.Now().UTC()
	return result, err
}

// Remove drops the slot, the publication and the state. If asked to, it also deletes the topics that runs have made.
func Remove(ctx context.Context, options Options, deleteTopics bool) error {
	r, err := openRunner(ctx, options)
	if err != nil {
		return err
	}
	defer r.close()
	if r.state.ID == "" {
		return fmt.Errorf(
			"there is no state of a connector named %q: give the --kafka or --state-dir that it ran with",
			options.Spec.Name)
	}
	return r.remove(ctx, deleteTopics)
}
