package verify

import (
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/internal/lib/spill"
)

// Fault is how a key is wrong.
type Fault int

// The faults.
const (
	Missing Fault = iota
	Extra
	Different
	// Unjudged is a key that is missing from a topic whose oldest records have expired.
	// The topic's consumers may have the row, or an older version of it.
	Unjudged
)

// Difference is a key on which the table and the topic disagree.
type Difference struct {
	Fault Fault
	Key   string
	// RowBytes is the size of the key's row in the table.
	// RetainedBytes is what it takes to retain that row and all the key's records.
	RowBytes, RetainedBytes int64

	state *keyState
}

// keyState is one key at the point. For a table without a key, the counts are of equal rows.
type keyState struct {
	inTable, inTopic         int64
	tableDigest, topicDigest uint64
	tableRow, topicRow       spill.Span
	bytes                    int64
	partition                int32
	earlierRules             bool
	changedLater             bool
}

// Summary is what a comparison has found.
type Summary struct {
	connectors.Counts
	// Ambiguous says that some key belongs to several rows, of which nothing can be said. They count as unjudged.
	Ambiguous bool
}

// Differences passes on each key that is wrong or unjudged, and counts them all. If expired, the topic has lost its
// beginning. It can be called again, and ends at the first error of visit.
func (c *Comparison) Differences(expired bool, visit func(Difference) error) (summary Summary, err error) {
	summary.Rows = c.rows
	for bucket := range buckets {
		keys := map[string]*keyState{}
		if err := c.spool.read(bucket, func(e entry) {
			k := keys[string(e.key)]
			if k == nil {
				k = &keyState{}
				keys[string(e.key)] = k
			}
			c.apply(k, e)
		}); err != nil {
			return summary, err
		}
		for key, k := range keys {
			fault, wrong := c.judge(k, expired, &summary)
			if !wrong {
				continue
			}
			if err := visit(Difference{fault, key, k.tableRow.Size, k.bytes, k}); err != nil {
				return summary, err
			}
		}
	}
	return summary, nil
}

// judge counts a key in the summary, and says whether and how it is wrong.
func (c *Comparison) judge(k *keyState, expired bool, summary *Summary) (_ Fault, wrong bool) {
	surplus := k.inTable - k.inTopic
	switch {
	case surplus == 0 && (k.inTable == 0 || k.tableDigest == k.topicDigest):
		// The table and the topic agree.
	case k.changedLater || c.truncatedLater:
		summary.Superseded += max(surplus, -surplus, 1)
	case c.Keyed && k.inTable > 1:
		summary.Ambiguous = true
		summary.Unjudged += k.inTable
	case surplus > 0 && expired:
		summary.Unjudged += surplus
		return Unjudged, true
	case surplus > 0:
		summary.Missing += surplus
		return Missing, true
	case surplus < 0:
		summary.Extra -= surplus
		return Extra, true
	default:
		summary.Different++
		return Different, true
	}
	return 0, false
}

// apply updates the state of a key by its next entry.
func (c *Comparison) apply(k *keyState, e entry) {
	k.bytes += e.row.Size
	truncateOffset, truncated := c.truncated[e.partition]
	beforeTruncate := truncated && e.offset < truncateOffset
	switch {
	case e.kind == inTable:
		k.inTable++
		k.tableDigest = e.digest
		k.tableRow = e.row
	case e.kind == later:
		k.changedLater = true
	case k.changedLater || beforeTruncate:
		// The record does not count towards the topic's state at the point.
	case e.kind == removed && c.Keyed:
		k.inTopic = 0
	case e.kind == removed:
		k.inTopic--
	default:
		if c.Keyed {
			k.inTopic = 0
		}
		k.inTopic++
		k.topicDigest = e.digest
		k.topicRow = e.row
		k.partition = e.partition
		k.earlierRules = e.kind == putUnderEarlierRules
	}
}

// Correction is what it takes to make a key right.
type Correction struct {
	Key []byte
	// Row is the table's, or nil if it has none. Last.JSON is nil if the topic has none.
	Row  event.Row
	Last LastRow
}

// Correction returns the rows of a keyed table's difference. It is not ok unless the Retention has kept them.
func (c *Comparison) Correction(d Difference) (correction Correction, ok bool, err error) {
	k := d.state
	lacksTableRow := k.inTable > 0 && k.tableRow.At == notRetained
	lacksTopicRow := k.inTopic > 0 && k.topicRow.At == notRetained
	if lacksTableRow || lacksTopicRow {
		return correction, false, nil
	}
	correction.Key = []byte(d.Key)
	if k.inTable > 0 {
		data, err := c.retained.Bytes(k.tableRow)
		if err != nil {
			return correction, false, fmt.Errorf("read retained row: %w", err)
		}
		correction.Row, _ = event.ParseRow(data)
	}
	if k.inTopic > 0 {
		data, err := c.retained.Bytes(k.topicRow)
		if err != nil {
			return correction, false, fmt.Errorf("read retained record: %w", err)
		}
		correction.Last = LastRow{JSON: data, Partition: k.partition, EarlierRules: k.earlierRules}
	}
	return correction, true, nil
}
