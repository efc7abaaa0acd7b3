package checker

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Checker reads one connector's topics at read_committed. It is safe for concurrent use.
type Checker struct {
	client  *kgo.Client
	reading sync.WaitGroup

	mu       sync.Mutex
	topics   map[string]*topicState // by topic
	progress Progress
}

// Progress says how far the topics have been read.
type Progress struct {
	Records int
	// BulkCopied and BulkUpdated count those events of Bulk.
	BulkCopied, BulkUpdated int
	// Commits counts Kafka's transactions in Queue's first partition.
	Commits int
	// Latest is when the source committed the newest change that was streamed.
	Latest time.Time
}

// Start reads the topics whose names are prefix and a table's, by a client that has these options. They need not exist
// yet.
func Start(prefix string, options ...kgo.Opt) (*Checker, error) {
	c := &Checker{topics: map[string]*topicState{}}
	var topics []string
	for _, table := range Tables() {
		c.topics[prefix+table] = newTopicState(table)
		topics = append(topics, prefix+table)
	}
	var err error
	c.client, err = kgo.NewClient(append(options, kgo.ConsumeTopics(topics...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.MetadataMinAge(250*time.Millisecond), kgo.MetadataMaxAge(2*time.Second), kgo.FetchMaxWait(time.Second))...)
	if err != nil {
		return nil, err
	}
	c.reading.Go(func() {
		for fetches := c.client.PollFetches(context.Background()); !fetches.IsClientClosed(); fetches = c.client.PollFetches(
			context.Background(),
		) {
			fetches.EachRecord(c.add)
		}
	})
	return c, nil
}

// Close stops reading.
func (c *Checker) Close() {
	c.client.Close()
	c.reading.Wait()
}

func (c *Checker) add(r *kgo.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.topics[r.Topic]
	if r.Attrs.IsControl() {
		if isCommit := r.Key[3] == 1; isCommit && state.table == Queue && r.Partition == 0 {
			c.progress.Commits++
		}
		return
	}
	read := record{partition: r.Partition, key: r.Key, value: r.Value}
	for _, h := range r.Headers {
		switch h.Key {
		case "headgate.id":
			read.id = string(h.Value)
		case "headgate.unchanged":
			read.incomplete = true
		}
	}
	c.progress.Records++
	switch e := state.add(read); {
	case state.table == Bulk && e.Op == "r":
		c.progress.BulkCopied++
	case state.table == Bulk && e.Op == "u":
		c.progress.BulkUpdated++
	case state.table == Queue && e.Op == "c":
		c.progress.Latest = time.UnixMicro(e.Source.Micros)
	}
}

// Progress returns it.
func (c *Checker) Progress() Progress {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.progress
}

// AllowCopy lets each row of a table be copied once more.
func (c *Checker) AllowCopy(table string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, state := range c.topics {
		if state.table == table {
			state.allowedCopies++
			for _, h := range state.keys {
				h.copies = max(h.copies, state.allowedCopies-1)
			}
		}
	}
}

// AllowHealing lets each partition begin one more epoch, in which its keys start again from what they are after a gap.
func (c *Checker) AllowHealing() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, state := range c.topics {
		state.allowedHealings++
	}
}

// Rows is the tables at one moment.
type Rows map[string]map[int64]row

// ReadRows needs the workload to be at rest. query returns the values of a query's rows as text.
func ReadRows(query func(sql string) [][]string) (Rows, error) {
	all := Rows{}
	for _, table := range Tables() {
		all[table] = map[int64]row{}
		for _, values := range query(`SELECT body, id, n, balance, delta FROM ` + table) {
			r := row{Body: values[0]}
			if _, err := fmt.Sscan(strings.Join(values[1:], " "), &r.ID, &r.N, &r.Balance, &r.Delta); err != nil {
				return nil, fmt.Errorf("read %s: %w", table, err)
			}
			all[table][r.ID] = r
		}
	}
	return all, nil
}

// Compare returns all the damage so far, with the first few findings in words. What has yet to come counts as lost.
func (c *Checker) Compare(rows Rows) (total Damage, findings []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, state := range c.topics {
		damage, found := state.compare(rows[state.table])
		total = total.Plus(damage)
		findings = append(findings, found...)
	}
	return total, findings
}
