package pipeline

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/plan"
	"github.com/headgate-cdc/headgate/dataplane/registry"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/transform"
)

// encoding makes the format.Options of one attempt. It may be used from any goroutine.
type encoding struct {
	config   *Config
	dialect  source.Dialect
	registry registry.Registry
	status   *monitor
	// began is when the attempt did.
	began         time.Time
	takesAnyTopic bool
}

// offlineOptions returns options that need neither Kafka nor a registry. Every Avro schema gets the id 0.
func offlineOptions(config *Config, dialect source.Dialect) (format.Options, error) {
	spec := &config.Resolved.Spec
	options := format.Options{
		Name:           config.Resolved.SourceName(),
		Source:         dialect,
		MaxRecordBytes: config.MaxRecordBytes,
		Format:         spec.Format,
		Register:       func(string, string) (int32, error) { return 0, nil },
	}
	if len(spec.Transforms) == 0 {
		return options, nil
	}
	transforms, err := transform.NewChain(spec.Transforms)
	if err != nil {
		return options, fmt.Errorf("compile transforms: %w", err)
	}
	options.Transforms = transforms
	return options, nil
}

// options returns options for one goroutine, which last as long as ctx.
func (e *encoding) options(ctx context.Context) (format.Options, error) {
	options, err := offlineOptions(e.config, e.dialect)
	if err != nil {
		return options, err
	}
	options.Epoch = e.status.committed().Epoch
	options.Register = func(subject, schema string) (int32, error) {
		id, err := e.registry.Register(ctx, subject, schema)
		if errors.Is(err, registry.ErrFull) {
			return 0, &format.Refusal{Reason: err.Error()}
		}
		return id, err
	}
	if e.config.Resolved.Spec.Reroutes() {
		options.RoutedTopic = e.routedTopics(connectors.TopicRefusalLife)
	}
	return options, nil
}

// wantedTopics is the cause of an error at records whose topics the resolved spec lacks. A pipeline makes no topic
// itself: it names them in its status, and is replaced once they have been made or refused.
type wantedTopics []string

func (wantedTopics) Error() string { return "topics are wanted" }

func (w wantedTopics) statusError() error {
	return connectors.Retry("A record needs a new topic, which is being made.").Because(w)
}

// routedTopics returns a RoutedTopic for format.Options.
//
// A refusal that held when the attempt began goes on holding for life after the first record that it refuses, however
// long that record takes to come. So the stream has always moved on by the time that a topic is asked for again.
func (e *encoding) routedTopics(life time.Duration) func(string) (*format.Topic, error) {
	resolved, known := &e.config.Resolved, map[string]*format.Topic{}
	for _, routed := range resolved.RoutedTopics {
		known[routed.Topic] = &format.Topic{Name: routed.Topic, Partitions: routed.Partitions, Compact: routed.Compact}
	}
	var firstRefusal time.Time
	return func(name string) (*format.Topic, error) {
		topic := resolved.Confine(name)
		if known[topic] != nil {
			return known[topic], nil
		}
		asOf := e.began
		if !firstRefusal.IsZero() && time.Since(firstRefusal) > life {
			asOf = time.Now()
		}
		if reason := resolved.TopicRefusal.Reason(topic, asOf); reason != "" {
			if firstRefusal.IsZero() {
				firstRefusal = time.Now()
			}
			return nil, &format.Refusal{Reason: reason, Passing: connectors.CheckTopic(topic) == nil}
		}
		if e.takesAnyTopic {
			return &format.Topic{Name: topic, Partitions: 1}, nil
		}
		return nil, wantedTopics{topic}.statusError()
	}
}

// requireRoutedTopics reads the tables whose records choose their own topics, and asks at once for all the topics that
// their snapshot will need. Otherwise each new topic would interrupt it.
func (e *encoding) requireRoutedTopics(
	ctx context.Context, policy *plan.Policy, snapshot source.Snapshot, due []*checkpoint.Table,
) error {
	if e.takesAnyTopic {
		return nil
	}
	var wanted wantedTopics
	var err error
	for _, t := range due {
		if err == nil && policy.Routing(t).Topic == "" {
			wanted, err = e.addWantedTopics(ctx, wanted, snapshot, t)
		}
	}
	switch {
	case len(wanted) > 0:
		return wanted.statusError()
	case err == nil || errors.Is(err, source.ErrDropped): // The snapshot itself will tell of that.
		return nil
	default:
		return fmt.Errorf("find routed topics: %w", err)
	}
}

func (e *encoding) addWantedTopics(
	ctx context.Context, wanted wantedTopics, snapshot source.Snapshot, t *checkpoint.Table,
) (wantedTopics, error) {
	const maxWanted = 1000
	options, err := offlineOptions(e.config, e.dialect)
	if err != nil {
		return wanted, err
	}
	options.RoutedTopic = e.routedTopics(math.MaxInt64)
	view, err := snapshot.View(ctx, t.ForSource())
	if err != nil {
		return wanted, err
	}

	cp := e.status.committed()
	projection := transform.NewProjection(t.Rules(cp.Setup().Salt), view.Shape())
	encoder := t.NewEncoder(options, e.config.Resolved.Naming, projection.Table)
	var records format.Batch
	err = view.Read(ctx, source.Selection{Needs: projection.Needs, AnyOrder: true}, func(row *event.Change) error {
		records.Truncate(format.Mark{})
		lacking, ok := errors.AsType[wantedTopics](encoder.Append(&records, projection.Apply(row), time.Now()))
		if ok && len(wanted) < maxWanted && !slices.Contains(wanted, lacking[0]) {
			wanted = append(wanted, lacking[0])
		}
		return nil
	})
	return wanted, err
}
