package sourcetest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/dataplane/format"
)

// ErrWrongRecord says that a topic has a record that no later one can make right.
var ErrWrongRecord = errors.New("wrong record")

// Judge returns nil if the topics have each change once and in order, every record is true at its place, and each
// row's last record is its last state. Any error but ErrWrongRecord may only mean that the topics are behind.
func (m *Model) Judge(kafka *Kafka) error {
	c := consumer{model: m, has: map[row]int{}, ids: map[string]bool{}}
	for _, table := range []string{Orders, Users} {
		for _, record := range kafka.Records(table) {
			if err := c.take(table, record); err != nil {
				return fmt.Errorf("%w in %s at offset %d, %s: %w", ErrWrongRecord, table, record.Offset, record.Value, err)
			}
		}
	}
	for key, history := range m.histories {
		lacked := history[c.has[key]:]
		if c.value(key) != history[len(history)-1].value || c.requireNoneLost(key, lacked) != nil {
			return fmt.Errorf("%v has not come to the last of its states %v", key, history)
		}
	}
	return nil
}

// consumer follows the topics.
type consumer struct {
	model *Model
	// has gives how many of each row's states the consumer has passed. It holds the last of those.
	has map[row]int
	ids map[string]bool
}

// value returns what the consumer holds for a row, or "" if it holds nothing.
func (c *consumer) value(key row) string {
	if c.has[key] == 0 {
		return ""
	}
	return c.model.histories[key][c.has[key]-1].value
}

func (c *consumer) take(table string, record *kgo.Record) error {
	id := idOf(record)
	if c.ids[id] {
		return fmt.Errorf("the id %s has come before", id)
	}
	c.ids[id] = true
	if record.Value == nil {
		return nil
	}

	key := row{table, int(gjson.GetBytes(record.Key, "id").Int())}
	value := gjson.GetBytes(record.Value, "after.v").Str
	isStreamed := gjson.GetBytes(record.Value, "source.snapshot").Str == "false"
	// A snapshot may send a row again as it is.
	if !isStreamed && value != "" && value == c.value(key) {
		return nil
	}

	// Deletes all look alike, so one is taken for the first that it can be.
	coming := c.model.histories[key][c.has[key]:]
	next := slices.IndexFunc(coming, func(s rowState) bool {
		return s.value == value && (value != "" || !c.mayMiss(key, s) || s.cause == noEvent)
	})
	if next < 0 {
		return fmt.Errorf("it is none of the row's coming states %v", coming)
	}
	// A streamed record stands for its own change. Any other may only stand for a truncate, or for no event.
	missed := coming[:next]
	if !isStreamed && coming[next].cause != truncation {
		missed = coming[:next+1]
	}
	if err := c.requireNoneLost(key, missed); err != nil {
		return err
	}
	c.has[key] += next + 1
	return nil
}

func (c *consumer) requireNoneLost(key row, missed []rowState) error {
	for _, state := range missed {
		if !c.mayMiss(key, state) {
			return fmt.Errorf("the change %d has been lost, of %v", state.change, c.model.histories[key])
		}
	}
	return nil
}

// mayMiss reports whether a change need not have a record of its own, given what the consumer has now.
func (c *consumer) mayMiss(key row, state rowState) bool {
	precedesStream := c.has[key] == 0 && state.change <= c.model.streamedAfter
	deletesNothing := state.cause == truncation && c.value(key) == ""
	return state.cause == noEvent || precedesStream || deletesNothing
}

func idOf(record *kgo.Record) string {
	for _, header := range record.Headers {
		if header.Key == format.HeaderID {
			return string(header.Value)
		}
	}
	return ""
}
