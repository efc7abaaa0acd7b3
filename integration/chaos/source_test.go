package chaos

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/integration/chaos/checker"
	"github.com/headgate-cdc/headgate/integration/link"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

// database is a source's servers, of PostgreSQL or of MySQL: a primary, and at times a standby. Only connect may be
// called concurrently.
type database interface {
	// url is for Headgate, which reaches the servers through links. schema is the one that has the tables.
	url(links []*link.Link) string
	schema() string
	protocol() link.Protocol
	// port is the primary's.
	port() int

	// connect opens a session on the primary. exec and query do so for one text, and end the test if that fails.
	connect(ctx context.Context) (session, error)
	exec(sql string)
	query(sql string) [][]string

	// shutDown fails the run if the primary has to wait for Headgate.
	shutDown()
	crash()
	start()
	addStandby(port int)
	// failOver discards the primary, and promotes the standby as it is.
	failOver()
	// snapshotDisk copies every file of the primary, and returns what puts them back.
	snapshotDisk() (restore func())

	// frameAsChange returns a message of the stream that has any content.
	frameAsChange(content []byte) []byte
	// oversizedMessage returns the beginning of one that is larger than Headgate accepts.
	oversizedMessage() []byte

	// leftovers lists what Headgate has on the primary. Each entry begins with one of leftoverKinds.
	leftovers() []string
	leftoverKinds() []string
}

// session is a connection that may write to the tables.
type session struct {
	exec  func(sql string) error
	close func()
}

// source is a tenant's database under its workload. It has two addresses, each behind a link, and its primary is at
// either.
type source struct {
	*site
	kind  kind
	db    database
	ports [2]int
	links []*link.Link

	// resting keeps the workload from writing while it is held.
	resting sync.Mutex
}

// newSource begins a transaction of the workload at each interval.
func (s *site) newSource(k kind, bulkRows int, interval time.Duration) *source {
	src := &source{site: s, kind: k}
	if k.isMySQL() {
		src.db = s.newMySQLDatabase(k.flavor, bulkRows)
	} else {
		src.db = s.newPostgresDatabase(k.postgresBin, bulkRows)
	}
	src.ports = [2]int{src.db.port(), localstack.FreePort()}
	for _, port := range src.ports {
		src.links = append(src.links, s.openLink(port, src.db.protocol()))
	}

	var working sync.WaitGroup
	random := rand.New(rand.NewPCG(s.random.Uint64(), 0))
	working.Go(func() { src.work(s.t.Context(), random, interval) })
	s.t.Cleanup(working.Wait)
	return src
}

// postgres and mysql are for a fault that only such a source can have.
func (s *source) postgres() *postgresDatabase { return s.db.(*postgresDatabase) }

func (s *source) mysql() *mysqlDatabase { return s.db.(*mysqlDatabase) }

// work goes on through any failure. Whatever the tables hold in the end is what counts.
func (s *source) work(ctx context.Context, random *rand.Rand, interval time.Duration) {
	for ticks := time.Tick(interval); ctx.Err() == nil; <-ticks {
		conn, err := s.db.connect(ctx)
		if err != nil {
			continue
		}
		for ; err == nil && ctx.Err() == nil; <-ticks {
			if s.resting.TryLock() {
				err = conn.exec(checker.Step(random))
				s.resting.Unlock()
			}
		}
		conn.close()
	}
}

func (s *source) atRest(f func()) {
	s.resting.Lock()
	defer s.resting.Unlock()
	f()
}

// commit makes one more transaction of the workload at once.
func (s *source) commit() { s.atRest(func() { s.db.exec(checker.Step(s.random)) }) }

func (s *source) addStandby() { s.db.addStandby(s.ports[0] + s.ports[1] - s.db.port()) }

// isolate keeps Headgate from the servers until it is reconnected.
func (s *source) isolate() {
	set(s.links, link.Condition{Refuse: true})
	each(s.links, (*link.Link).Cut)
}

func (s *source) reconnect() { set(s.links, link.Condition{}) }
