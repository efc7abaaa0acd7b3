// Package checker counts what a connector has lost, repeated, reordered or got wrong, from its topics and
// its tables alone. It shares no code with Headgate.
//
// It relies on the workload of Step, in which every row counts its own changes in the column n.
package checker

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Damage counts events.
type Damage struct{ Lost, Repeated, Reordered, Wrong int }

// Plus returns the sum.
func (d Damage) Plus(e Damage) Damage {
	return Damage{d.Lost + e.Lost, d.Repeated + e.Repeated, d.Reordered + e.Reordered, d.Wrong + e.Wrong}
}

// row has the columns of every table.
type row struct {
	ID      int64  `json:"id"`
	N       int64  `json:"n"`
	Balance int64  `json:"balance"`
	Delta   int64  `json:"delta"`
	Body    string `json:"body"`
}

type envelope struct {
	After  *row   `json:"after"`
	Op     string `json:"op"`
	Source struct {
		transaction
		Micros   int64  `json:"ts_us"`
		Snapshot string `json:"snapshot"`
	} `json:"source"`
}

// transaction is known by the first field on PostgreSQL, and by the second on MySQL.
type transaction struct {
	TxID int64  `json:"txId"`
	GTID string `json:"gtid"`
}

// record is what a topicState needs of a Kafka record.
type record struct {
	partition  int32
	key, value []byte
	id         string
	// incomplete says that a header names the body as left out.
	incomplete bool
}

// history is what a topic has said of one key since its last truncate.
type history struct {
	row
	partition int32
	// known is false until a record has told the row.
	known, deleted, buried bool
	// epoch is that of its last record. afterGap says that the next may have any n, and incomplete that the last lacked
	// the body.
	epoch                string
	afterGap, incomplete bool
	copies               int
	skipped              map[int64]bool
	nonces               map[int64]int64 // by revision
}

// topicState is what the records of one topic add up to, and the damage that was found in them.
type topicState struct {
	table string
	keys  map[int64]*history
	ids   map[string]bool
	// transfers has the sum of each transaction's deltas, unless that is 0.
	transfers map[transaction]int64
	// truncates counts them by partition, and epochs lists those that its records have had.
	truncates map[int32]int
	epochs    map[int32][]string
	// firstQueued is the first id that the stream has put in the queue since a truncate, or 0.
	firstQueued int64

	allowedCopies, allowedHealings int
	damage                         Damage
	findings                       []string
}

func newTopicState(table string) *topicState {
	return &topicState{
		table: table, keys: map[int64]*history{}, ids: map[string]bool{}, transfers: map[transaction]int64{},
		truncates: map[int32]int{}, epochs: map[int32][]string{}, allowedCopies: 1,
	}
}

func (state *topicState) note(count *int, by int, format string, args ...any) {
	const mostFindings = 5
	*count += by
	if len(state.findings) < mostFindings {
		state.findings = append(state.findings, state.table+": "+fmt.Sprintf(format, args...))
	}
}

// add returns the record's envelope, which is zero for a tombstone or a repeat.
func (state *topicState) add(r record) (e envelope) {
	if state.ids[r.id] {
		state.note(&state.damage.Repeated, 1, "the id %s came again", r.id)
		return e
	}
	state.ids[r.id] = true
	var key struct{ ID int64 }
	if r.value != nil && json.Unmarshal(r.value, &e) != nil || e.Op != "t" && json.Unmarshal(r.key, &key) != nil {
		state.note(&state.damage.Wrong, 1, "unreadable: %s %.200s", r.key, r.value)
		return e
	}
	_, epoch, _ := strings.Cut(r.id, "@")
	state.noteEpoch(r.partition, epoch)
	if e.Op == "t" {
		state.truncate(r.partition)
		return e
	}
	h := state.keys[key.ID]
	if h == nil {
		h = &history{partition: r.partition, copies: state.allowedCopies - 1, nonces: map[int64]int64{}}
		state.keys[key.ID] = h
	}
	if h.epoch != epoch {
		h.epoch = epoch
		h.afterGap = true
		h.copies = state.allowedCopies - 1
		h.deleted, h.buried = false, false
		clear(h.nonces)
	}
	switch {
	case h.partition != r.partition:
		state.note(&state.damage.Reordered, 1, "key %d is in two partitions", key.ID)
	case r.value == nil || e.Op == "d":
		state.remove(h, key.ID, r.value == nil)
	case e.After == nil || e.After.ID != key.ID:
		state.note(&state.damage.Wrong, 1, "key %d has %.200s", key.ID, r.value)
	default:
		state.put(h, e, r.incomplete)
	}
	return e
}

// noteEpoch takes the end of a record's id, which is empty until a gap has been healed.
func (state *topicState) noteEpoch(partition int32, epoch string) {
	if epoch == "" || slices.Contains(state.epochs[partition], epoch) {
		return
	}
	state.epochs[partition] = append(state.epochs[partition], epoch)
	state.firstQueued = 0
	if len(state.epochs[partition]) > state.allowedHealings {
		state.note(&state.damage.Wrong, 1, "partition %d was healed unasked", partition)
	}
}

func (state *topicState) truncate(partition int32) {
	state.truncates[partition]++
	if state.truncates[partition] > state.allowedHealings {
		state.note(&state.damage.Wrong, 1, "partition %d was truncated unasked", partition)
	}
	state.firstQueued = 0
	for id, h := range state.keys {
		if h.partition == partition {
			state.damage.Lost += len(h.skipped)
			delete(state.keys, id)
		}
	}
}

func (state *topicState) remove(h *history, id int64, tombstone bool) {
	switch {
	case tombstone && h.buried, !tombstone && h.deleted:
		state.note(&state.damage.Repeated, 1, "key %d was deleted again", id)
	case tombstone && !h.deleted:
		state.note(&state.damage.Lost, 1, "key %d has a tombstone and no delete", id)
	}
	h.deleted, h.buried = true, tombstone
}

func (state *topicState) put(h *history, e envelope, incomplete bool) {
	now, copied := *e.After, e.Op == "r" || e.Source.Snapshot == "incremental"
	if copied && h.incomplete && now.N == h.N { // It brings the body that the last change lacked.
		h.copies--
	}
	if state.table == Documents && !h.bodyFits(now, incomplete) {
		state.note(&state.damage.Wrong, 1, "key %d has at n = %d the body %.40s", now.ID, now.N, now.Body)
	}
	next := h.N + 1
	if copied {
		next, h.copies = h.N, h.copies+1
		if h.copies > state.allowedCopies {
			state.note(&state.damage.Repeated, 1, "key %d was copied again", now.ID)
		}
	} else {
		state.transfers[e.Source.transaction] += now.Delta
		if state.transfers[e.Source.transaction] == 0 {
			delete(state.transfers, e.Source.transaction)
		}
	}
	if e.Op == "c" && state.firstQueued == 0 {
		state.firstQueued = now.ID
	}
	switch {
	case h.deleted:
		state.note(&state.damage.Reordered, 1, "key %d came after its delete", now.ID)
		return
	case !h.known || h.afterGap:
	case now.N < next && (copied || h.skipped[now.N]):
		delete(h.skipped, now.N)
		state.note(&state.damage.Reordered, 1, "key %d has n = %d after %d", now.ID, now.N, h.N)
		return
	case now.N < next:
		state.note(&state.damage.Repeated, 1, "key %d has n = %d again, at %d", now.ID, now.N, h.N)
		return
	case now.N > next || now.N > h.N && copied:
		h.skip(now.N, copied)
	case !copied && now.Balance != h.Balance+now.Delta:
		state.note(&state.damage.Wrong, 1, "key %d went from %d by %d to %d", now.ID, h.Balance, now.Delta, now.Balance)
	}
	h.row = now
	h.known = true
	h.afterGap = false
	h.incomplete = incomplete
}

// skip notes the changes up to n as missing, until they come late.
func (h *history) skip(n int64, including bool) {
	if h.skipped == nil {
		h.skipped = map[int64]bool{}
	}
	for missing := h.N + 1; missing < n || including && missing == n; missing++ {
		h.skipped[missing] = true
	}
}

// bodyFits requires the body that the row had at that change, or none if the record says that it is incomplete.
func (h *history) bodyFits(r row, incomplete bool) bool {
	if incomplete {
		return r.Body == ""
	}
	var revision, nonce int64
	_, err := fmt.Sscan(r.Body, &revision, &nonce)
	earlier, seen := h.nonces[revision]
	h.nonces[revision] = nonce
	return err == nil && r.Body == body(r.ID, revision, nonce) && (!seen || earlier == nonce) &&
		revision == r.N/changesPerRevision
}

// compare returns what is amiss if the topic has had all that led to these rows. It changes nothing.
func (state topicState) compare(rows map[int64]row) (Damage, []string) {
	state.findings = slices.Clip(state.findings)
	var newest int64
	for id, want := range rows {
		switch h := state.keys[id]; {
		case h == nil:
			state.note(&state.damage.Lost, 1, "key %d never came", id)
		case h.N < want.N && !h.deleted:
			state.note(&state.damage.Lost, int(want.N-h.N), "key %d ends at n = %d, not %d", id, h.N, want.N)
		case h.row != want || h.deleted:
			state.note(&state.damage.Wrong, 1, "key %d differs from its row", id)
		}
		newest = max(newest, id)
	}
	for id, h := range state.keys {
		if _, exists := rows[id]; !exists && !h.buried {
			state.note(&state.damage.Lost, 1, "key %d was never deleted, or has no tombstone", id)
		}
		if len(h.skipped) > 0 {
			state.note(&state.damage.Lost, len(h.skipped), "key %d lacks %d changes", id, len(h.skipped))
		}
	}
	for id := state.firstQueued; id > 0 && id < newest; id++ {
		if _, exists := rows[id]; !exists && (state.keys[id] == nil || !state.keys[id].known) {
			state.note(&state.damage.Lost, 1, "key %d came and went unseen", id)
		}
	}
	for tx, sum := range state.transfers {
		state.note(&state.damage.Wrong, 1, "the transfers of transaction %v add up to %d", tx, sum)
	}
	return state.damage, state.findings
}
