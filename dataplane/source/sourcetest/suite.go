package sourcetest

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/tenants"
)

// Run runs each promise as a subtest. with must call its argument with a new database.
func Run(t *testing.T, with func(*testing.T, func(*testing.T, Database))) {
	for name, promise := range map[string]func(*scene){
		"a first snapshot joins the stream exactly":            firstSnapshotJoinsStream,
		"an incremental snapshot sends no stale row":           incrementalSnapshotSendsNoStaleRow,
		"each change arrives once through failed commits":      changesArriveOnce,
		"a split transaction resumes where it was cut":         splitTransactionResumes,
		"a fenced pipeline writes nothing and declares no gap": fencedPipelineIsHarmless,
		"a lost log is a gap, and stays one":                   lostLogIsAGap,
		"a silent change is healed by its differences alone":   silentChangeIsHealed,
		"a correction never undoes a later change":             correctionYieldsToLaterChange,
		"rows that vanish are deleted only when asked":         vanishedRowsWaitForAPerson,
		"a truncate deletes each key of a partitioned topic":   truncateDeletesEachKey,
		"a new column is announced, or held if it may leak":    newColumnIsAnnouncedOrHeld,
		"a dropped table is told of, and the others go on":     droppedTableIsToldOf,
		"a snapshot-only connector finishes":                   snapshotOnlyFinishes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			with(t, func(t *testing.T, db Database) {
				random := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // Tests are seeded.
				promise(&scene{t: t, db: db, kafka: &Kafka{}, model: NewModel(), random: random})
			})
		})
	}
}

// scene is what one promise is tested with.
type scene struct {
	t      *testing.T
	db     Database
	kafka  *Kafka
	model  *Model
	random *rand.Rand
}

// The tables are filled with this many rows, and random changes go to twice as many ids.
const rows = 600

func (s *scene) fill() {
	s.db.Commit(slices.Concat(s.model.Fill(Orders, rows), s.model.Fill(Users, rows))...)
}

func (s *scene) write(transactions int) {
	for range transactions {
		s.db.Commit(s.model.Random(s.random, 1+s.random.IntN(8), 2*rows)...)
	}
}

// stream returns a running connector whose first snapshot has ended.
func (s *scene) stream(spec connectors.Spec) *Connector {
	c := NewConnector(s.t, s.db, s.kafka, spec)
	c.Start()
	c.AwaitStreaming()
	s.model.RequireStreaming()
	return c
}

// AwaitEqual waits until the topics have caught up with a model, and fails at the first fault in them.
func (c *Connector) AwaitEqual(model *Model) {
	c.t.Helper()
	c.Await(func() error {
		err := model.Judge(c.Kafka)
		if errors.Is(err, ErrWrongRecord) {
			c.t.Fatal(err)
		}
		return err
	})
}

// requireEqual also has the pipeline's own verification agree.
func (s *scene) requireEqual(c *Connector) {
	s.t.Helper()
	c.AwaitEqual(s.model)
	c.AwaitStreaming()
	if result := c.Verify(); result.State != connectors.Equal {
		s.t.Errorf("the verification ends %+v", result)
	}
	c.AwaitEqual(s.model)
}

// count returns how many of a topic's records have a value at a path.
func (s *scene) count(topic, path, value string) (count int) {
	for _, record := range s.kafka.Records(topic) {
		if gjson.GetBytes(record.Value, path).String() == value {
			count++
		}
	}
	return count
}

func firstSnapshotJoinsStream(s *scene) {
	s.fill()
	c := NewConnector(s.t, s.db, s.kafka, connectors.Spec{})
	// Only updates are made before the snapshot's end, since a delete that it stands for would leave no trace.
	c.Start()
	for id := 1; id <= 40; id++ {
		s.db.Commit(s.model.Put(Orders, id), s.model.Put(Users, rows+1-id))
	}
	c.AwaitStreaming()
	s.model.RequireStreaming()
	s.write(20)
	s.requireEqual(c)
	if read := s.count(Orders, "op", "r"); read > rows {
		s.t.Errorf("%d rows were read, of %d", read, rows)
	}
}

func incrementalSnapshotSendsNoStaleRow(s *scene) {
	s.fill()
	spec := connectors.Spec{Snapshot: connectors.SnapshotOptions{Mode: connectors.SnapshotIncremental}}
	c := NewConnector(s.t, s.db, s.kafka, spec)
	s.model.RequireStreaming()
	c.Start()
	c.Await(func() error {
		s.write(5)
		if status := c.Status(); status.State != connectors.Streaming {
			return errors.New("the snapshot has not ended")
		}
		return nil
	})
	s.requireEqual(c)

	before := s.count(Orders, "op", "r")
	c.Submit(connectors.Command{Type: connectors.ExecuteSnapshot, Tables: []string{`.*\.orders`}})
	s.write(30)
	s.requireEqual(c)
	if again := s.count(Orders, "op", "r") - before; again < rows/2 {
		s.t.Errorf("the second snapshot has sent %d rows", again)
	}
}

var errInjected = errors.New("injected fault")

// failNext has Kafka fail once, after some more uses. It returns a function that reports whether that has happened.
func failNext(countdown *atomic.Int64, uses int) (hasFailed func() error) {
	countdown.Store(int64(uses) + 1)
	return func() error {
		if countdown.Load() > 0 {
			return errors.New("the fault has not happened")
		}
		return nil
	}
}

func (s *scene) faultyKafka() *atomic.Int64 {
	countdown := &atomic.Int64{}
	s.kafka.Fault = func() error {
		if countdown.Add(-1) == 0 {
			return errInjected
		}
		return nil
	}
	return countdown
}

func changesArriveOnce(s *scene) {
	countdown := s.faultyKafka()
	c := s.stream(connectors.Spec{})
	// A commit uses Kafka twice, so some of these fail one, and others lose its answer.
	for uses := range 4 {
		hasFailed := failNext(countdown, uses)
		c.Await(func() error {
			s.write(2)
			return hasFailed()
		})
		c.AwaitEqual(s.model)
	}
	s.requireEqual(c)
}

func splitTransactionResumes(s *scene) {
	// Kafka fails for good once it has a part of the transaction, and works again for the next pipeline.
	var failsBeyond atomic.Int64
	failsBeyond.Store(rows)
	s.kafka.Fault = func() error {
		if int64(len(s.kafka.Records(Orders))) > failsBeyond.Load() {
			return errInjected
		}
		return nil
	}
	c := s.stream(connectors.Spec{Transactions: true})
	c.Stop()
	c.Config.BufferBytes = 16 << 10
	// Slow writes keep one Kafka transaction from taking all the parts.
	s.kafka.SendTime = 100 * time.Millisecond
	s.db.Commit(s.model.Fill(Orders, rows)...)

	failsBeyond.Store(0)
	c.Start()
	c.Await(func() error {
		if c.Status().State != connectors.Retrying {
			return errors.New("the fault has not happened")
		}
		return nil
	})
	c.Stop()
	if delivered := len(s.kafka.Records(Orders)); delivered >= rows {
		s.t.Fatalf("the transaction was not split: %d changes were delivered at once", delivered)
	}

	failsBeyond.Store(rows)
	s.kafka.SendTime = 0
	c.Start()
	s.requireEqual(c)
	for i, record := range s.kafka.Records(Orders) {
		if order := gjson.GetBytes(record.Value, "transaction.total_order").Int(); order != int64(i+1) {
			s.t.Fatalf("the change %d is numbered %d", i+1, order)
		}
	}
	boundaries := string(connectors.Transactions)
	begins, ends := s.count(boundaries, "status", "BEGIN"), s.count(boundaries, "event_count", strconv.Itoa(rows))
	if begins != 1 || ends != 1 {
		s.t.Errorf("the transaction has %d beginnings, and %d ends that count all of its changes", begins, ends)
	}
}

func fencedPipelineIsHarmless(s *scene) {
	c := NewConnector(s.t, s.db, s.kafka, connectors.Spec{})
	awaitFirst := c.Start()
	c.AwaitStreaming()
	s.model.RequireStreaming()
	c.Start()
	c.AwaitStreaming()
	s.write(10)
	if err := awaitFirst(); !errors.Is(err, kafka.ErrFenced) {
		s.t.Errorf("the first pipeline ends with %v", err)
	}
	s.requireEqual(c)
}

func lostLogIsAGap(s *scene) {
	c := s.stream(connectors.Spec{})
	c.Stop()
	s.write(1)
	s.db.LoseLog()
	s.write(1)
	for _, which := range []string{"first", "second"} {
		if err := c.Start()(); !connectors.IsGap(err) {
			s.t.Errorf("the %s pipeline ends with %v", which, err)
		}
	}
	if sent := len(s.kafka.Records(Orders)) + len(s.kafka.Records(Users)); sent > 0 {
		s.t.Errorf("%d records were sent past the gap", sent)
	}
}

func isKind(kind tenants.Kind) func(connectors.Notification) bool {
	return func(n connectors.Notification) bool { return n.Kind == kind }
}

func silentChangeIsHealed(s *scene) {
	s.fill()
	c := s.stream(connectors.Spec{})
	s.db.CommitSilently(s.model.PutSilently(Orders, 7), s.model.PutSilently(Orders, rows+1))
	c.AwaitNotification(isKind(tenants.TableChecked))
	s.requireEqual(c)

	corrections := s.kafka.Records(Orders)[rows:]
	isUpdate := func(record *kgo.Record) bool { return gjson.GetBytes(record.Value, "before.v").Str == "v7" }
	if len(corrections) != 2 || !slices.ContainsFunc(corrections, isUpdate) {
		s.t.Errorf("there are %d corrections, and not one update and one new row", len(corrections))
	}
}

func correctionYieldsToLaterChange(s *scene) {
	s.fill()
	s.kafka.ReadTime = 200 * time.Millisecond
	c := s.stream(connectors.Spec{})
	var silent []Change
	for id := 1; id <= rows; id++ {
		silent = append(silent, s.model.PutSilently(Orders, id))
	}
	s.db.CommitSilently(silent...)
	// Some of these come after the topic has been read, and before their rows' corrections are sent.
	written := 0
	c.Await(func() error {
		s.db.Commit(s.model.Put(Orders, 1+written%rows))
		written++
		if !slices.ContainsFunc(c.Status().Notifications, isKind(tenants.TableChecked)) {
			return errors.New("the table has not been checked")
		}
		return nil
	})
	s.requireEqual(c)
}

func vanishedRowsWaitForAPerson(s *scene) {
	s.fill()
	c := s.stream(connectors.Spec{})
	s.db.CommitSilently(s.model.DeleteSilently(Orders, 7))
	if alert := c.AwaitNotification(isKind(tenants.ConnectorGap)); !strings.Contains(alert.Message, "1 row") {
		s.t.Errorf("the alert is %q", alert.Message)
	}
	if deletes := s.count(Orders, "op", "d"); deletes > 0 {
		s.t.Errorf("%d rows were deleted unasked", deletes)
	}
	c.Submit(connectors.Command{Type: connectors.ExecuteSnapshot, Stale: true})
	s.requireEqual(c)
}

func truncateDeletesEachKey(s *scene) {
	s.fill()
	c := s.stream(connectors.Spec{Topics: connectors.TopicOptions{Partitions: 3}})
	s.db.Truncate(Orders)
	s.model.Truncate(Orders)
	s.write(10)
	s.requireEqual(c)
	if truncates := s.count(Orders, "op", "t"); truncates > 0 {
		s.t.Errorf("%d truncates were sent", truncates)
	}
}

func newColumnIsAnnouncedOrHeld(s *scene) {
	const secret = "planted secret"
	hiding := connectors.TableEntry{Name: Users, Choice: connectors.Choice{Exclude: []string{"v"}}}
	c := s.stream(connectors.Spec{Tables: []connectors.TableEntry{hiding}})
	for _, table := range []string{Orders, Users} {
		s.db.AddColumn(table, "later")
	}
	s.db.Commit(Change{Table: Users, ID: 1, Value: secret}, Change{Table: Orders, ID: 1, Value: "shown"})
	c.AwaitNotification(isKind(tenants.ColumnHeld))
	c.Await(func() error {
		if s.count(Orders, "after.later", "shown") != 1 || s.count(Users, "after.id", "1") != 1 {
			return errors.New("the rows have not come")
		}
		return nil
	})

	schemaChanges := string(connectors.SchemaChanges)
	if announced := s.count(schemaChanges, "changes.0.column", "later"); announced != 1 {
		s.t.Errorf("the column was announced %d times, and not only for the table that sends it", announced)
	}
	stored := slices.Collect(maps.Values(s.kafka.Checkpoint()))
	for _, record := range slices.Concat(s.kafka.Records(Users), s.kafka.Records(schemaChanges)) {
		stored = append(stored, record.Value)
	}
	if bytes.Contains(bytes.Join(stored, nil), []byte(secret)) {
		s.t.Error("the hidden value has reached Kafka")
	}
}

func droppedTableIsToldOf(s *scene) {
	c := s.stream(connectors.Spec{})
	s.db.Drop(Users)
	if alert := c.AwaitNotification(isKind(tenants.ConnectorGap)); !strings.Contains(alert.Message, "users was dropped") {
		s.t.Errorf("the alert is %q", alert.Message)
	}
	s.db.Commit(s.model.Put(Orders, 1))
	c.AwaitEqual(s.model)
}

func snapshotOnlyFinishes(s *scene) {
	s.fill()
	spec := connectors.Spec{Snapshot: connectors.SnapshotOptions{Mode: connectors.SnapshotOnly}}
	c := NewConnector(s.t, s.db, s.kafka, spec)
	if err := c.Start()(); !errors.Is(err, pipeline.ErrFinished) {
		s.t.Errorf("the pipeline ends with %v", err)
	}
	if err := s.model.Judge(s.kafka); err != nil {
		s.t.Error(err)
	}
}
