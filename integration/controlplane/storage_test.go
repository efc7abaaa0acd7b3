package controlplane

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
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	storageLimit = 8 * tenants.MiB
	// tenTimes is how many of writeNoise's rows are ten times storageLimit.
	tenTimes = int(10 * storageLimit / tenants.KiB)
)

// writeNoise inserts rows of which each keeps over 1 KiB however it is compressed.
func writeNoise(d *harness.Database, table string, first, last int) {
	d.TB.Helper()
	d.Exec(fmt.Sprintf(`INSERT INTO %s SELECT id,
		(SELECT string_agg(encode(sha512((id || '/' || part)::bytea), 'base64'), '') FROM generate_series(1, 16) part)
		FROM generate_series(%d, %d) id`, table, first, last))
}

// onDisk adds up the tenant's files in the broker's log folder: all, and those that Kafka has not marked as deleted.
func onDisk(t *harness.Tenant) (all, live tenants.Size) {
	folders, _ := filepath.Glob(filepath.Join(harness.Stack(t.TB).Kafka.DataDir(), t.Name+"[._]*"))
	for _, folder := range folders {
		files, _ := os.ReadDir(folder)
		for _, file := range files {
			if info, err := file.Info(); err == nil {
				all += tenants.Size(info.Size())
				if !strings.HasSuffix(file.Name(), ".deleted") {
					live += tenants.Size(info.Size())
				}
			}
		}
	}
	return all, live
}

// watchDisk returns a function that gives the peaks of onDisk so far, in percent of storageLimit.
func watchDisk(t *harness.Tenant) func() (all, live float64) {
	var peakAll, peakLive atomic.Int64
	var wg sync.WaitGroup
	wg.Go(func() {
		for tick := time.Tick(25 * time.Millisecond); t.TB.Context().Err() == nil; <-tick {
			all, live := onDisk(t)
			peakAll.Store(max(peakAll.Load(), int64(all)))
			peakLive.Store(max(peakLive.Load(), int64(live)))
		}
	})
	t.TB.Cleanup(wg.Wait)
	return func() (float64, float64) {
		all := 100 * float64(peakAll.Load()) / float64(storageLimit)
		live := 100 * float64(peakLive.Load()) / float64(storageLimit)
		t.TB.Logf("the log folder peaked at %.1f%% of the limit, and at %.1f%% without the files marked as deleted", all,
			live)
		return all, live
	}
}

// addNeighbour gives another tenant a stream on the same workers and broker.
func addNeighbour(s *harness.Site) *harness.Pipeline {
	s.TB.Helper()
	p := &harness.Pipeline{Site: s, Source: harness.NewSource(s.TB, harness.SimpleTable)}
	p.Connector = s.Onboard("-eu", tenants.Overrides{}).CreateConnector(harness.SpecFor(p.Source.URL, "t"))
	p.Await(connectors.Streaming)
	return p
}

// cutControlPlane kills the server and shuts everybody out of the control database.
func cutControlPlane(s *harness.Site) (restore func()) {
	postgres := &harness.Database{TB: s.TB, URL: harness.Stack(s.TB).Postgres.SuperuserURL("postgres")}
	s.Server.Kill()
	postgres.Exec(`ALTER DATABASE `+s.ID+` ALLOW_CONNECTIONS false`,
		`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '`+s.ID+`'`)
	return func() {
		postgres.Exec(`ALTER DATABASE ` + s.ID + ` ALLOW_CONNECTIONS true`)
		s.StartServer()
	}
}

func TestPauseHoldsTheStorageLimitWithoutTheControlPlaneAndLosesNothing(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, `CREATE TABLE a (id int PRIMARY KEY, v text); CREATE TABLE b (LIKE a INCLUDING ALL);
		CREATE TABLE c (LIKE a INCLUDING ALL)`)
	workers := []*harness.Process{site.StartWorker(), site.StartWorker()}
	tenant := site.Onboard("", tenants.Overrides{StorageBytes: new(storageLimit)})
	streams := map[string]*harness.Connector{}
	for _, table := range []string{"a", "b", "c"} {
		spec := harness.SpecFor(source.URL, table)
		spec.Name = table
		streams[table] = tenant.CreateConnector(spec)
		streams[table].Await(connectors.Streaming)
	}
	neighbour := addNeighbour(site)
	site.Control.Await(`SELECT count(DISTINCT worker_id) = 2 AND count(worker_id) = 3 FROM connector_details
		WHERE name <> 'shop'`)
	peaks := watchDisk(tenant)

	restore := cutControlPlane(site)
	const each = tenTimes / 3
	source.Exec(`CREATE SCHEMA other; CREATE TABLE other.noise (LIKE a)`)
	writeNoise(source.Database, "other.noise", 1, each)
	// One transaction, so that all three connectors meet the limit together.
	source.Exec(`INSERT INTO a TABLE other.noise ORDER BY id; INSERT INTO b TABLE other.noise ORDER BY id;
		INSERT INTO c TABLE other.noise ORDER BY id`)
	harness.Eventually(t, func() error {
		return harness.Unless(strings.Count(workers[0].Log()+workers[1].Log(), "stream waits for storage") >= 3,
			"some connector still writes")
	})
	source.Admin.Await(`SELECT count(*) = 0 FROM pg_stat_replication`)
	neighbour.Deliver(1)

	restore()
	for _, c := range streams {
		c.Await(connectors.Throttled, "storageBytes", "8.0 MiB")
	}
	site.RunWorkflows(harness.MeterSchedule, harness.MeterSchedule, harness.CatchUpSchedule)
	tenant.RequireActivity(tenants.StorageWarning, "8.0 MiB")
	tenant.RequireActivity(tenants.StorageFull, "streams wait")
	tenant.RequireActivity(tenants.ConnectorThrottled, "storageBytes", "storageBytes", "storageBytes")
	if peak, _ := peaks(); peak < 100 || peak > 105 {
		t.Errorf("the peak is %.1f%% of the limit", peak)
	}

	tenant.SetLimits(tenants.Overrides{StorageBytes: new(tenants.GiB)})
	for table, c := range streams {
		source.AwaitConfirmed(c.Slot)
		c.RequireKeys(table, 1, each)
	}
	harness.RequireChanges(t, neighbour.Records("t"), "c1")
}

// deletingBound is the most, in percent of the limit, that the deleting policies let Kafka hold.
const deletingBound = 155

func startOffset(c *harness.Connector) int64 {
	return harness.Must(harness.KafkaAdmin(c.TB).ListStartOffsets(c.TB.Context(),
		c.Topic("t")))(c.TB)[c.Topic("t")][0].Offset
}

// awaitSlowly is AwaitConfirmed for a backlog that takes many of Kafka's clean-ups: it asks only for progress.
func awaitSlowly(p *harness.Pipeline, rows int) {
	for goal := rows / 10; goal < rows; goal += rows / 10 {
		p.Site.Control.Await(`SELECT max(events_written) >= $1 FROM connector_details`, goal)
	}
	p.Source.AwaitConfirmed(p.Slot)
}

// awaitLastDeletion waits, once the writes have ended, until a meter that keeps running has no more to delete.
func awaitLastDeletion(s *harness.Site) {
	s.TB.Helper()
	// A credit of 0 may stem from before the last write. The second measurement shows that a whole run has passed since.
	for range 2 {
		since := harness.Query[time.Time](s.Control, `SELECT now()`)
		s.Control.Await(`SELECT min(metered_at) > $1 FROM tenants`, since)
	}
	s.Control.Await(`SELECT max(storage_credit) = 0 AND max(cleanup_due) < now() FROM tenants`)
}

func TestDropOldestKeepsStreamingWithinItsBound(t *testing.T) {
	t.Parallel()
	p := harness.NewLimitedPipeline(t, tenants.Overrides{
		StorageBytes: new(storageLimit), WhenFull: new(tenants.DropOldest),
	}, harness.SimpleTable)
	neighbour := addNeighbour(p.Site)
	peaks := watchDisk(p.Tenant)
	neighbour.Deliver(1)
	p.Site.KeepRunning(harness.MeterSchedule)
	writeNoise(p.Source.Database, "t", 1, tenTimes)
	neighbour.Deliver(2)
	awaitSlowly(p, tenTimes)

	if _, peak := peaks(); peak > deletingBound {
		t.Errorf("the peak is %.1f%% of the limit", peak)
	}
	awaitLastDeletion(p.Site)
	records := p.Records("t")
	// It deletes down to 75%, and a file that is partly deleted still counts.
	if kept := len(records) * 100 / (tenTimes / 10); kept < 45 || kept > 90 {
		t.Errorf("%d records are left, %d%% of the limit", len(records), kept)
	}
	p.RequireKeys("t", tenTimes-len(records)+1, tenTimes)
	harness.RequireChanges(t, neighbour.Records("t"), "c1 c2")
	told := p.Tenant.Activity(tenants.StorageReclaimed)
	if len(told) == 0 || !strings.Contains(told[0].Message, "read or not") {
		t.Errorf("told %v", told)
	}
}

func TestReclaimDeletesOnlyWhatEveryGroupHasRead(t *testing.T) {
	t.Parallel()
	p := harness.NewLimitedPipeline(t, tenants.Overrides{
		StorageBytes: new(storageLimit), WhenFull: new(tenants.Reclaim), ReclaimAfter: new(tenants.Day),
	}, harness.SimpleTable)
	neighbour := addNeighbour(p.Site)
	peaks := watchDisk(p.Tenant)
	writeNoise(p.Source.Database, "t", 1, tenTimes)
	p.Await(connectors.Throttled, "storageBytes")
	neighbour.Deliver(1)

	ctx := t.Context()
	admin := kadm.NewClient(p.Tenant.KafkaClient())
	topic := p.Topic("t")
	group := func(name string) string { return p.Tenant.Kafka.GroupPrefix + name }
	commit := func(name string, offset int64) {
		harness.Check(t, admin.CommitAllOffsets(ctx, group(name),
			kadm.Offsets{topic: {0: {Topic: topic, At: offset, LeaderEpoch: -1}}}))
	}
	requireStart := func(why string, want int64) {
		t.Helper()
		p.Site.RunWorkflows(harness.MeterSchedule)
		if startOffset(p.Connector) != want {
			t.Fatalf("%s: the topic starts at %d, want %d", why, startOffset(p.Connector), want)
		}
	}
	p.Tenant.SetLimits(tenants.Overrides{ReclaimAfter: new(tenants.Duration(time.Second))})
	requireStart("no group", 0)
	p.Tenant.SetLimits(tenants.Overrides{ReclaimAfter: new(tenants.Day)})
	commit("fast", 5000)
	commit("slow", 10)
	requireStart("too young", 0)
	p.Tenant.SetLimits(tenants.Overrides{ReclaimAfter: new(tenants.Duration(time.Second))})
	reader := p.Tenant.KafkaClient(kgo.ConsumeTopics(topic), kgo.ConsumerGroup(group("app")), kgo.DisableAutoCommit(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	fetches := reader.PollFetches(ctx)
	requireStart("a group has joined and committed nothing", 0)
	harness.Check(t, reader.CommitUncommittedOffsets(ctx))
	requireStart("the slowest group", 10)
	harness.Check(t, harness.Must(admin.DeleteGroups(ctx, group("fast"), group("slow")))(t).Error())

	p.Site.KeepRunning(harness.MeterSchedule)
	for seen := 0; ; fetches = harness.Poll(t, reader) {
		for r := range fetches.RecordsAll() {
			seen++
			if string(r.Key) != `{"id":`+strconv.Itoa(seen)+`}` {
				t.Fatalf("record %d has the key %s", seen, r.Key)
			}
		}
		harness.Check(t, reader.CommitUncommittedOffsets(ctx))
		if seen == tenTimes {
			break
		}
	}
	if _, peak := peaks(); peak > deletingBound {
		t.Errorf("the peak is %.1f%% of the limit", peak)
	}
	harness.RequireChanges(t, neighbour.SettledRecords("t"), "c1")
}

func TestDropOldestMakesRoomForALargeChangeShortOfTheLimit(t *testing.T) {
	t.Parallel()
	p := harness.NewLimitedPipeline(t, tenants.Overrides{
		StorageBytes: new(3 * tenants.MiB), WhenFull: new(tenants.DropOldest),
	}, harness.SimpleTable)
	writeNoise(p.Source.Database, "t", 1, 2100)
	p.Source.AwaitConfirmed(p.Slot)
	p.Site.RunWorkflows(harness.MeterSchedule)
	if startOffset(p.Connector) != 0 {
		t.Fatal("records were deleted with no need")
	}
	p.Source.Exec(`INSERT INTO t VALUES (2101, (` + largeRow + `))`)
	p.Await(connectors.Throttled, "The next change may take")
	p.Site.KeepRunning(harness.MeterSchedule)
	p.Source.AwaitConfirmed(p.Slot)
}

func TestCompactedTopicsOnlyPauseAndKeptTopicsCount(t *testing.T) {
	t.Parallel()
	p := harness.NewLimitedPipeline(t, tenants.Overrides{
		StorageBytes: new(2 * tenants.MiB), WhenFull: new(tenants.DropOldest),
	}, harness.SimpleTable,
		func(spec *connectors.Spec) { spec.Topics.Compact = true })
	writeNoise(p.Source.Database, "t", 1, 3000)
	p.Await(connectors.Throttled)
	p.Site.RunWorkflows(harness.MeterSchedule)
	if startOffset(p.Connector) != 0 {
		t.Error("records were deleted from a compacted topic")
	}
	_, err := p.Tenant.API.DeleteTopic(t.Context(), p.Tenant.Name, p.Topic("t"))
	harness.RequireProblem(t, err, http.StatusConflict, "or delete that connector")
	p.Delete()
	p.AwaitGone()

	spec := harness.SpecFor(p.Source.URL, "t")
	spec.Name, spec.Snapshot.Mode = "next", connectors.SnapshotNever
	next := p.Tenant.CreateConnector(spec)
	next.Await(connectors.Streaming)
	p.Source.Exec(`INSERT INTO t VALUES (0)`)
	next.Await(connectors.Throttled, "Delete kept topics")
	topics := harness.Collect(t, p.Tenant.API.Topics(t.Context(), p.Tenant.Name))
	if len(topics) != 3 || topics[0].State != tenants.TopicInUse || topics[2].State != tenants.TopicKept ||
		topics[2].StorageBytes < 2*tenants.MiB {
		t.Fatalf("the topics are %+v", topics)
	}

	harness.Must(p.Tenant.API.DeleteTopic(t.Context(), p.Tenant.Name, topics[2].Name))(t)
	p.Source.AwaitConfirmed(next.Slot)
	harness.RequireChanges(t, next.Records("t"), "c0")
	p.Tenant.AwaitSettled()
	usage := harness.Must(p.Tenant.API.Usage(t.Context(), p.Tenant.Name))(t)
	if usage.Partitions != 1 || usage.StorageBytes > tenants.KiB {
		t.Errorf("the usage is %+v", usage)
	}
}

func TestCopyThatCannotFitIsRefusedWithItsFigures(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	source := harness.NewSource(t, harness.NarrowTable.Table()+";"+harness.NarrowTable.Insert(60000)+`;
		CREATE TABLE narrow AS SELECT generate_series(1, 150000) id; ALTER TABLE narrow ADD PRIMARY KEY (id);
		CREATE TABLE wide (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
		CREATE TABLE wide_all PARTITION OF wide DEFAULT;
		CREATE TABLE dull AS SELECT id, repeat('x', 1500) FROM generate_series(1, 5000) id;
		ALTER TABLE dull ADD PRIMARY KEY (id)`)
	writeNoise(source.Database, "wide", 1, 5000)
	site.StartWorker()
	tenant := site.Onboard("", tenants.Overrides{StorageBytes: new(tenants.MiB)})
	// 7 MiB on the source, and next to nothing once compressed.
	harness.RequireFailed(t, tenant.Preflight(harness.SpecFor(source.URL, "dull")))

	estimates := map[string]float64{}
	for _, table := range []string{"t", "narrow", "wide"} {
		refusal := tenant.RequireRefused(harness.SpecFor(source.URL, table), "storage")[0].Message
		figures := regexp.MustCompile(`about \d+ rows, or (.*) in Kafka, ` +
			`and the tenant has 1.0 MiB left`).FindStringSubmatch(refusal)
		if figures == nil {
			t.Fatal(refusal)
		}
		estimates[table] = float64(harness.Must(humanize.ParseBytes(figures[1]))(t))
	}
	tenant.SetLimits(tenants.Overrides{WhenFull: new(tenants.DropOldest)})
	harness.RequireFailed(t, tenant.Preflight(harness.SpecFor(source.URL, "t")))

	tenant.SetLimits(tenants.Overrides{StorageBytes: new(tenants.GiB)})
	tenant.CreateConnector(harness.SpecFor(source.URL, "t", "narrow", "wide")).Await(connectors.Streaming)
	site.RunWorkflows(harness.MeterSchedule)
	for _, topic := range harness.Collect(t, tenant.API.Topics(t.Context(), tenant.Name)) {
		if topic.Table == "" {
			continue
		}
		ratio := estimates[strings.TrimPrefix(topic.Table, "public.")] / float64(topic.StorageBytes)
		t.Logf("%s: the estimate is %.2f times the %s stored", topic.Table, ratio, topic.StorageBytes)
		if ratio < 0.6 || ratio > 1.6 {
			t.Fail()
		}
	}
}
