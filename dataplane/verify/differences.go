package verify

import (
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
	// Unjudged is Missing from a topic whose oldest records have expired. Its consumers may have the row, or an older one.
	Unjudged
)

// Difference is a key on which the table and the topic disagree.
type Difference struct {
	Fault Fault
	Key   string
	// RowBytes is the size of its row in the table, and RetainedBytes what it takes to retain that and all its records.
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
			c.fold(k, e)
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

func (c *Comparison) judge(k *keyState, expired bool, summary *Summary) (_ Fault, wrong bool) {
	surplus := k.inTable - k.inTopic
	switch {
	case surplus == 0 && (k.inTable == 0 || k.tableDigest == k.topicDigest):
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

func (c *Comparison) fold(k *keyState, e entry) {
	k.bytes += e.row.Size
	switch truncate, truncated := c.truncated[e.partition]; {
	case e.kind == inTable:
		k.inTable++
		k.tableDigest = e.digest
		k.tableRow = e.row
	case e.kind == later:
		k.changedLater = true
	case k.changedLater || truncated && e.offset < truncate:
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
	if k.inTable > 0 && k.tableRow.At == notRetained || k.inTopic > 0 && k.topicRow.At == notRetained {
		return correction, false, nil
	}
	correction.Key = []byte(d.Key)
	if k.inTable > 0 {
		data, err := c.retained.Bytes(k.tableRow)
		if err != nil {
			return correction, false, err
		}
		correction.Row, _ = event.ParseRow(data)
	}
	if k.inTopic > 0 {
		correction.Last = LastRow{Partition: k.partition, EarlierRules: k.earlierRules}
		correction.Last.JSON, err = c.retained.Bytes(k.topicRow)
	}
	return correction, true, err
}
