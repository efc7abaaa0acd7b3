package pipeline

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
	"github.com/headgate-cdc/headgate/dataplane/transform"
)

// wantedTopics is the cause of a halt at records whose topics the layout lacks. An engine makes none itself.
type wantedTopics []string

func (wantedTopics) Error() string { return "topics are wanted" }

func (w wantedTopics) halt() error {
	return connectors.Retry("A record needs a new topic, which is being made.").Because(w)
}

// outlets returns a format.Options' Outlet. A denial that held when the session began lasts for life
// after the first record that it refuses, however long that takes to come, so that asking again always finds the stream further on.
func (s *session) outlets(life time.Duration) func(string) (*format.Topic, error) {
	c, known := s.config, map[string]*format.Topic{}
	var firstRefusal time.Time
	for _, outlet := range c.Resolved.RoutedTopics {
		known[outlet.Topic] = &format.Topic{Name: outlet.Topic, Partitions: outlet.Partitions, Compact: outlet.Compact}
	}
	return func(name string) (*format.Topic, error) {
		topic := c.Resolved.Confine(name)
		if known[topic] != nil {
			return known[topic], nil
		}
		asOf := s.began
		if !firstRefusal.IsZero() && time.Since(firstRefusal) > life {
			asOf = time.Now()
		}
		if reason := c.Resolved.TopicRefusal.Reason(topic, asOf); reason != "" {
			firstRefusal = cmp.Or(firstRefusal, time.Now())
			return nil, &format.Refusal{Reason: reason, Passing: connectors.CheckTopic(topic) == nil}
		}
		if c.Destination != nil { // which takes any
			return &format.Topic{Name: topic, Partitions: 1}, nil
		}
		return nil, wantedTopics{topic}.halt()
	}
}

// scout asks for all the topics that a consistent copy will need, so that none of them interrupts it.
func (s *session) scout(ctx context.Context, snapshot *replication.Snapshot, due []*table) error {
	const most = 1000
	var wanted wantedTopics
	options, err := s.config.plainOptions(s.db)
	options.RoutedTopic = s.outlets(math.MaxInt64)
	for _, t := range due {
		if err != nil || s.course(t.Route).Topic != "" || s.config.Destination != nil {
			continue
		}
		var reader *replication.TableCopy
		if reader, err = snapshot.Copy(ctx, t.OID, t.Identity); err != nil {
			continue
		}
		projection, batch := transform.NewProjection(t.rules(s.committed.setup.Salt), reader.Table()), &format.Batch{}
		encoder := t.encoder(options, s.config.Resolved.Naming, projection.Table)
		err = reader.Read(ctx, replication.Selection{Needs: projection.Needs, AnyOrder: true}, func(row *event.Change) error {
			batch.Truncate(format.Mark{})
			one, ok := errors.AsType[wantedTopics](encoder.Append(batch, projection.Apply(row), time.Now()))
			if ok && len(wanted) < most && !slices.Contains(wanted, one[0]) {
				wanted = append(wanted, one[0])
			}
			return nil
		})
	}
	switch {
	case len(wanted) > 0:
		return wanted.halt()
	case errors.Is(err, replication.ErrDropped): // of which the copy tells
		return nil
	}
	return err
}
