package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	storageLimit = 8 * tenants.MiB
	// tenTimes is how many of writeNoise's rows are ten times storageLimit.
	tenTimes = int(10 * storageLimit / tenants.KiB)
)

// writeNoise inserts rows of which each keeps over 1 KiB however it is compressed.
func (d *database) writeNoise(table string, first, last int) {
	d.tb.Helper()
	d.exec(fmt.Sprintf(`INSERT INTO %s SELECT id, (SELECT string_agg(encode(sha512((id || '/' || part)::bytea), 'base64'), '') FROM generate_series(1, 16) part)
		FROM generate_series(%d, %d) id`, table, first, last))
}

// onDisk adds up the tenant's files in the broker's log folder: all, and those that Kafka has not marked as deleted.
func (t *tenant) onDisk() (all, live tenants.Size) {
	folders, _ := filepath.Glob(filepath.Join(stack.Kafka.DataDir(), t.Name+"[._]*"))
	for _, folder := range folders {
		files, _ := os.ReadDir(folder)
		for _, file := range files {
			if info, err := file.Info(); err == nil {
				if all += tenants.Size(info.Size()); !strings.HasSuffix(file.Name(), ".deleted") {
					live += tenants.Size(info.Size())
				}
			}
		}
	}
	return all, live
}

// watchDisk returns a function that gives the peaks of onDisk so far, in percent of storageLimit.
func (t *tenant) watchDisk() func() (all, live float64) {
	var peakAll, peakLive atomic.Int64
	var wg sync.WaitGroup
	wg.Go(func() {
		for tick := time.Tick(25 * time.Millisecond); t.tb.Context().Err() == nil; <-tick {
			all, live := t.onDisk()
			peakAll.Store(max(peakAll.Load(), int64(all)))
			peakLive.Store(max(peakLive.Load(), int64(live)))
		}
	})
	t.tb.Cleanup(wg.Wait)
	return func() (float64, float64) {
		all, live := 100*float64(peakAll.Load())/float64(storageLimit), 100*float64(peakLive.Load())/float64(storageLimit)
		t.tb.Logf("the log folder peaked at %.1f%% of the limit, and at %.1f%% without the files marked as deleted", all, live)
		return all, live
	}
}

// addNeighbour gives another tenant a stream on the same workers and broker.
func (s *site) addNeighbour() *pipeline {
	s.tb.Helper()
	p := &pipeline{site: s, source: newSource(s.tb, simpleTable)}
	p.connector = s.onboard("-eu", tenants.Overrides{}).connect(specFor(p.source.url, "t"))
	p.await(connectors.Streaming)
	return p
}

// cutControlPlane kills the server and shuts everybody out of the control database.
func (s *site) cutControlPlane() (restore func()) {
	postgres := &database{s.tb, stack.Postgres.SuperuserURL("postgres")}
	s.server.kill()
	postgres.exec(`ALTER DATABASE `+s.id+` ALLOW_CONNECTIONS false`, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '`+s.id+`'`)
	return func() {
		postgres.exec(`ALTER DATABASE ` + s.id + ` ALLOW_CONNECTIONS true`)
		s.startServer()
	}
}

func TestPauseHoldsTheStorageLimitWithoutTheControlPlaneAndLosesNothing(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, `CREATE TABLE a (id int PRIMARY KEY, v text); CREATE TABLE b (LIKE a INCLUDING ALL); CREATE TABLE c (LIKE a INCLUDING ALL)`)
	workers := []*process{site.startWorker(), site.startWorker()}
	tenant := site.onboard("", tenants.Overrides{StorageBytes: new(storageLimit)})
	streams := map[string]*connector{}
	for _, table := range []string{"a", "b", "c"} {
		spec := specFor(source.url, table)
		spec.Name = table
		streams[table] = tenant.connect(spec)
		streams[table].await(connectors.Streaming)
	}
	neighbour := site.addNeighbour()
	site.control.await(`SELECT count(DISTINCT worker_id) = 2 AND count(worker_id) = 3 FROM connectors WHERE name <> 'shop'`)
	peaks := tenant.watchDisk()

	restore := site.cutControlPlane()
	const each = tenTimes / 3
	source.exec(`CREATE SCHEMA other; CREATE TABLE other.noise (LIKE a)`)
	source.writeNoise("other.noise", 1, each)
	// One transaction, so that all three connectors meet the limit together.
	source.exec(`INSERT INTO a TABLE other.noise ORDER BY id; INSERT INTO b TABLE other.noise ORDER BY id; INSERT INTO c TABLE other.noise ORDER BY id`)
	eventually(t, func() error {
		return unless(strings.Count(workers[0].log()+workers[1].log(), "stream waits for storage") >= 3, "some connector still writes")
	})
	source.admin.await(`SELECT count(*) = 0 FROM pg_stat_replication`)
	neighbour.deliver(1)

	restore()
	for _, c := range streams {
		c.await(connectors.Throttled, "storageBytes", "8.0 MiB")
	}
	site.run(meter, meter, catchUp)
	tenant.requireTold(tenants.StorageWarning, "8.0 MiB")
	tenant.requireTold(tenants.StorageFull, "streams wait")
	tenant.requireTold(tenants.ConnectorThrottled, "storageBytes", "storageBytes", "storageBytes")
	if peak, _ := peaks(); peak < 100 || peak > 105 {
		t.Errorf("the peak is %.1f%% of the limit", peak)
	}

	tenant.setLimits(tenants.Overrides{StorageBytes: new(tenants.GiB)})
	for table, c := range streams {
		source.awaitConfirmed(c.slot)
		c.requireKeys(table, 1, each)
	}
	requireStory(t, neighbour.records("t"), "c1")
}

// deletingBound is the most, in percent of the limit, that the deleting policies let Kafka hold.
const deletingBound = 155

func (c *connector) startOffset() int64 {
	return must(kafkaAdmin(c.tb).ListStartOffsets(c.tb.Context(), c.topic("t")))(c.tb)[c.topic("t")][0].Offset
}

// awaitSlowly is awaitConfirmed for a backlog that takes many of Kafka's clean-ups: it asks only for progress.
func (p *pipeline) awaitSlowly(rows int) {
	for goal := rows / 10; goal < rows; goal += rows / 10 {
		p.site.control.await(`SELECT max(events_written) >= $1 FROM connectors`, goal)
	}
	p.source.awaitConfirmed(p.slot)
}

func TestDropOldestKeepsStreamingWithinItsBound(t *testing.T) {
	t.Parallel()
	p := newLimitedPipeline(t, tenants.Overrides{StorageBytes: new(storageLimit), WhenFull: new(tenants.DropOldest)}, simpleTable)
	neighbour, peaks := p.site.addNeighbour(), p.tenant.watchDisk()
	neighbour.deliver(1)
	p.site.keepRunning(meter)
	p.source.writeNoise("t", 1, tenTimes)
	neighbour.deliver(2)
	p.awaitSlowly(tenTimes)

	if _, peak := peaks(); peak > deletingBound {
		t.Errorf("the peak is %.1f%% of the limit", peak)
	}
	p.site.control.await(`SELECT max(storage_credit) = 0 AND max(cleanup_due) < now() FROM tenants`)
	records := p.records("t")
	// It deletes down to 75%, and a file that is partly deleted still counts.
	if kept := len(records) * 100 / (tenTimes / 10); kept < 45 || kept > 90 {
		t.Errorf("%d records are left, %d%% of the limit", len(records), kept)
	}
	p.requireKeys("t", tenTimes-len(records)+1, tenTimes)
	requireStory(t, neighbour.records("t"), "c1 c2")
	if told := p.tenant.told(tenants.StorageReclaimed); len(told) == 0 || !strings.Contains(told[0].Message, "read or not") {
		t.Errorf("told %v", told)
	}
}

func TestReclaimDeletesOnlyWhatEveryGroupHasRead(t *testing.T) {
	t.Parallel()
	p := newLimitedPipeline(t, tenants.Overrides{StorageBytes: new(storageLimit), WhenFull: new(tenants.Reclaim), ReclaimAfter: new(tenants.Day)}, simpleTable)
	neighbour, peaks := p.site.addNeighbour(), p.tenant.watchDisk()
	p.source.writeNoise("t", 1, tenTimes)
	p.await(connectors.Throttled, "storageBytes")
	neighbour.deliver(1)

	ctx, admin, topic := t.Context(), kadm.NewClient(p.tenant.kafkaClient()), p.topic("t")
	group := func(name string) string { return p.tenant.Kafka.GroupPrefix + name }
	commit := func(name string, offset int64) {
		check(t, admin.CommitAllOffsets(ctx, group(name), kadm.Offsets{topic: {0: {Topic: topic, At: offset, LeaderEpoch: -1}}}))
	}
	requireStart := func(why string, want int64) {
		t.Helper()
		if p.site.run(meter); p.startOffset() != want {
			t.Fatalf("%s: the topic starts at %d, want %d", why, p.startOffset(), want)
		}
	}
	p.tenant.setLimits(tenants.Overrides{ReclaimAfter: new(tenants.Duration(time.Second))})
	requireStart("no group", 0)
	p.tenant.setLimits(tenants.Overrides{ReclaimAfter: new(tenants.Day)})
	commit("fast", 5000)
	commit("slow", 10)
	requireStart("too young", 0)
	p.tenant.setLimits(tenants.Overrides{ReclaimAfter: new(tenants.Duration(time.Second))})
	reader := p.tenant.kafkaClient(kgo.ConsumeTopics(topic), kgo.ConsumerGroup(group("app")), kgo.DisableAutoCommit(), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	fetches := reader.PollFetches(ctx)
	requireStart("a group has joined and committed nothing", 0)
	check(t, reader.CommitUncommittedOffsets(ctx))
	requireStart("the slowest group", 10)
	check(t, must(admin.DeleteGroups(ctx, group("fast"), group("slow")))(t).Error())

	p.site.keepRunning(meter)
	for seen := 0; ; fetches = poll(t, reader) {
		for r := range fetches.RecordsAll() {
			if seen++; string(r.Key) != `{"id":`+strconv.Itoa(seen)+`}` {
				t.Fatalf("record %d has the key %s", seen, r.Key)
			}
		}
		if check(t, reader.CommitUncommittedOffsets(ctx)); seen == tenTimes {
			break
		}
	}
	if _, peak := peaks(); peak > deletingBound {
		t.Errorf("the peak is %.1f%% of the limit", peak)
	}
	requireStory(t, neighbour.settled("t"), "c1")
}

func TestDropOldestMakesRoomForALargeChangeShortOfTheLimit(t *testing.T) {
	t.Parallel()
	p := newLimitedPipeline(t, tenants.Overrides{StorageBytes: new(3 * tenants.MiB), WhenFull: new(tenants.DropOldest)}, simpleTable)
	p.source.writeNoise("t", 1, 2100)
	p.source.awaitConfirmed(p.slot)
	if p.site.run(meter); p.startOffset() != 0 {
		t.Fatal("records were deleted with no need")
	}
	p.source.exec(`INSERT INTO t VALUES (2101, (` + largeRow + `))`)
	p.await(connectors.Throttled, "The next change may take")
	p.site.keepRunning(meter)
	p.source.awaitConfirmed(p.slot)
}

func TestCompactedTopicsOnlyPauseAndKeptTopicsCount(t *testing.T) {
	t.Parallel()
	p := newLimitedPipeline(t, tenants.Overrides{StorageBytes: new(2 * tenants.MiB), WhenFull: new(tenants.DropOldest)}, simpleTable,
		func(spec *connectors.Spec) { spec.Topics.Compact = true })
	p.source.writeNoise("t", 1, 3000)
	p.await(connectors.Throttled)
	if p.site.run(meter); p.startOffset() != 0 {
		t.Error("records were deleted from a compacted topic")
	}
	_, err := p.tenant.api.DeleteTopic(t.Context(), p.tenant.Name, p.topic("t"))
	requireProblem(t, err, http.StatusConflict, "or delete that connector")
	p.delete()
	p.awaitGone()

	spec := specFor(p.source.url, "t")
	spec.Name, spec.Snapshot.Mode = "next", connectors.SnapshotNever
	next := p.tenant.connect(spec)
	next.await(connectors.Streaming)
	p.source.exec(`INSERT INTO t VALUES (0)`)
	next.await(connectors.Throttled, "Delete kept topics")
	topics := collect(t, p.tenant.api.Topics(t.Context(), p.tenant.Name))
	if len(topics) != 3 || topics[0].State != tenants.TopicInUse || topics[2].State != tenants.TopicKept || topics[2].StorageBytes < 2*tenants.MiB {
		t.Fatalf("the topics are %+v", topics)
	}

	must(p.tenant.api.DeleteTopic(t.Context(), p.tenant.Name, topics[2].Name))(t)
	p.source.awaitConfirmed(next.slot)
	requireStory(t, next.records("t"), "c0")
	p.tenant.awaitSettled()
	if usage := must(p.tenant.api.Usage(t.Context(), p.tenant.Name))(t); usage.Partitions != 1 || usage.StorageBytes > tenants.KiB {
		t.Errorf("the usage is %+v", usage)
	}
}

func TestCopyThatCannotFitIsRefusedWithItsFigures(t *testing.T) {
	t.Parallel()
	site, source := newSite(t), newSource(t, narrow.table()+";"+narrow.insert(60000)+`;
		CREATE TABLE narrow AS SELECT generate_series(1, 150000) id; ALTER TABLE narrow ADD PRIMARY KEY (id);
		CREATE TABLE wide (id int PRIMARY KEY, v text) PARTITION BY RANGE (id); CREATE TABLE wide_all PARTITION OF wide DEFAULT;
		CREATE TABLE dull AS SELECT id, repeat('x', 1500) FROM generate_series(1, 5000) id; ALTER TABLE dull ADD PRIMARY KEY (id)`)
	source.writeNoise("wide", 1, 5000)
	site.startWorker()
	tenant := site.onboard("", tenants.Overrides{StorageBytes: new(tenants.MiB)})
	requireFailed(t, tenant.check(specFor(source.url, "dull"))) // 7 MiB on the source, and next to nothing once compressed

	estimates := map[string]float64{}
	for _, table := range []string{"t", "narrow", "wide"} {
		refusal := tenant.requireRefused(specFor(source.url, table), "storage")[0].Message
		figures := regexp.MustCompile(`about \d+ rows, or (.*) in Kafka, and the tenant has 1.0 MiB left`).FindStringSubmatch(refusal)
		if figures == nil {
			t.Fatal(refusal)
		}
		estimates[table] = float64(must(humanize.ParseBytes(figures[1]))(t))
	}
	tenant.setLimits(tenants.Overrides{WhenFull: new(tenants.DropOldest)})
	requireFailed(t, tenant.check(specFor(source.url, "t")))

	tenant.setLimits(tenants.Overrides{StorageBytes: new(tenants.GiB)})
	tenant.connect(specFor(source.url, "t", "narrow", "wide")).await(connectors.Streaming)
	site.run(meter)
	for _, topic := range collect(t, tenant.api.Topics(t.Context(), tenant.Name)) {
		if topic.Table == "" {
			continue
		}
		ratio := estimates[strings.TrimPrefix(topic.Table, "public.")] / float64(topic.StorageBytes)
		if t.Logf("%s: the estimate is %.2f times the %s stored", topic.Table, ratio, topic.StorageBytes); ratio < 0.6 || ratio > 1.6 {
			t.Fail()
		}
	}
}
