package sourcetest

import (
	"math"
	"math/rand/v2"
	"strconv"
)

// Model makes changes, remembers every state that each row has had, and judges topics by that.
// Each value is used once, so a record's value says which of its row's states it is.
type Model struct {
	// histories has each row's states, oldest first.
	histories map[row][]rowState
	changes   int
	// streamedAfter is how many changes may be in the topics only by way of a snapshot.
	streamedAfter int
}

type row struct {
	table string
	id    int
}

type rowState struct {
	// value is empty once the row has been deleted.
	value string
	// change numbers the change that has led to it, from 1.
	change int
	cause  cause
}

// cause is what kind of change has led to a state.
type cause int

const (
	rowEvent cause = iota
	noEvent
	truncation
)

// NewModel returns the model of empty tables.
func NewModel() *Model { return &Model{histories: map[row][]rowState{}, streamedAfter: math.MaxInt} }

// RequireStreaming says that every change from now on must have a record of its own.
func (m *Model) RequireStreaming() { m.streamedAfter = m.changes }

func (m *Model) record(table string, id int, value string, by cause) Change {
	m.changes++
	key := row{table, id}
	m.histories[key] = append(m.histories[key], rowState{value: value, change: m.changes, cause: by})
	return Change{Table: table, ID: id, Value: value}
}

func (m *Model) newValue() string { return "v" + strconv.Itoa(m.changes+1) }

// Put returns a change that gives a row a new value.
func (m *Model) Put(table string, id int) Change { return m.record(table, id, m.newValue(), rowEvent) }

// PutSilently is Put for a change without an event.
func (m *Model) PutSilently(table string, id int) Change {
	return m.record(table, id, m.newValue(), noEvent)
}

// Delete returns a change that deletes a row which exists.
func (m *Model) Delete(table string, id int) Change { return m.record(table, id, "", rowEvent) }

// DeleteSilently is Delete for a change without an event.
func (m *Model) DeleteSilently(table string, id int) Change { return m.record(table, id, "", noEvent) }

// Fill returns a Put of each of the rows from 1 to count.
func (m *Model) Fill(table string, count int) (changes []Change) {
	for id := 1; id <= count; id++ {
		changes = append(changes, m.Put(table, id))
	}
	return changes
}

// Truncate notes that every row of a table has been deleted.
func (m *Model) Truncate(table string) {
	for key := range m.histories {
		if key.table == table && m.Exists(table, key.id) {
			m.record(table, key.id, "", truncation)
		}
	}
}

// Exists reports whether a table has a row.
func (m *Model) Exists(table string, id int) bool {
	history := m.histories[row{table, id}]
	return len(history) > 0 && history[len(history)-1].value != ""
}

// Random returns some changes to rows with ids from 1 to maxID.
func (m *Model) Random(random *rand.Rand, count, maxID int) (changes []Change) {
	for range count {
		table := []string{Orders, Users}[random.IntN(2)]
		id := 1 + random.IntN(maxID)
		if m.Exists(table, id) && random.IntN(4) == 0 {
			changes = append(changes, m.Delete(table, id))
		} else {
			changes = append(changes, m.Put(table, id))
		}
	}
	return changes
}
