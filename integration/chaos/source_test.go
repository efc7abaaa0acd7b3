package chaos

import (
	"context"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headgate-cdc/headgate/integration/harness"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/integration/chaos/checker"
	"github.com/headgate-cdc/headgate/integration/link"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

// source is a tenant's database under its workload. It has two addresses, each behind a link, and its primary is at
// either.
type source struct {
	*site
	version          int
	primary, standby *localstack.Postgres
	ports            [2]int
	links            []*link.Link

	// resting keeps the workload from writing while it is held.
	resting sync.Mutex
	url     atomic.Pointer[string]
}

const (
	database    = "app"
	standbySlot = "standby"
)

// newSource begins a transaction of the workload at each interval.
func (s *site) newSource(bin string, bulkRows int, interval time.Duration) *source {
	src := &source{site: s, primary: s.newPostgres(bin, "source")}
	harness.Check(s.t, src.primary.Start(s.t.Context()))
	src.url.Store(new(harness.Must(src.primary.EnsureDatabase(s.t.Context(), database, password))(s.t)))
	src.app().Exec(checker.Schema(bulkRows))
	src.version = harness.Query[int](src.app(), `SELECT current_setting('server_version_num')::int / 10000`)
	src.ports = [2]int{src.primary.Port, localstack.FreePort()}
	src.links = []*link.Link{s.openLink(src.ports[0]), s.openLink(src.ports[1])}

	var working sync.WaitGroup
	random := rand.New(rand.NewPCG(s.random.Uint64(), 0))
	working.Go(func() { src.work(s.t.Context(), random, interval) })
	s.t.Cleanup(working.Wait)
	return src
}

// app is the primary's database as its owner, and admin as the superuser.
func (s *source) app() *harness.Database { return &harness.Database{TB: s.t, URL: *s.url.Load()} }

func (s *source) admin() *harness.Database { return s.asSuperuser(s.primary) }

func (s *source) asSuperuser(server *localstack.Postgres) *harness.Database {
	return &harness.Database{TB: s.t, URL: server.SuperuserURL(database)}
}

// work goes on through any failure. Whatever the tables hold in the end is what counts.
func (s *source) work(ctx context.Context, random *rand.Rand, interval time.Duration) {
	var conn *pgx.Conn
	for tick := time.Tick(interval); ctx.Err() == nil; <-tick {
		if !s.resting.TryLock() {
			continue
		}
		if conn == nil || conn.IsClosed() {
			conn, _ = pgx.Connect(ctx, s.app().URL)
		} else {
			_, _ = conn.Exec(ctx, checker.Step(random))
		}
		s.resting.Unlock()
	}
}

func (s *source) atRest(f func()) {
	s.resting.Lock()
	defer s.resting.Unlock()
	f()
}

func (s *source) startPrimary() { harness.Check(s.t, s.primary.Start(s.t.Context())) }

// shutDown fails the run if the server has to wait for Headgate.
func (s *source) shutDown() { harness.RequireCleanShutdown(s.t, s.primary) }

func (s *source) addStandby() {
	port := s.ports[0] + s.ports[1] - s.primary.Port
	s.standby = s.own(harness.Must(s.primary.StartStandby(s.t.Context(), s.folder("source"), port, standbySlot))(s.t))
}

// syncSlots has the standby copy the slots, and the stream wait for it.
func (s *source) syncSlots() {
	s.asSuperuser(s.standby).Exec(`ALTER SYSTEM SET primary_conninfo = '`+s.admin().URL+`'`,
		`ALTER SYSTEM SET sync_replication_slots = on`, `SELECT pg_reload_conf()`)
	s.admin().Exec(`ALTER SYSTEM SET synchronized_standby_slots = '`+standbySlot+`'`, `SELECT pg_reload_conf()`)
}

// awaitSynced hurries both servers, which would take up to half a minute.
func (s *source) awaitSynced(slot string) {
	standby := s.asSuperuser(s.standby)
	eventually(s.t, func(context.Context) error {
		s.admin().Exec(`SELECT pg_log_standby_snapshot()`, `SELECT pg_sleep(0.2)`)
		return harness.Unless(harness.Query[bool](standby, `SELECT pg_reload_conf() AND count(*) > 0 FROM pg_replication_slots
			WHERE slot_name = $1 AND synced AND NOT temporary`, slot),
			"the slot %s is not synced", slot)
	})
}

func (s *source) failOver() {
	s.discard(s.primary)
	s.primary, s.standby = s.standby, nil
	s.admin().Exec(`SELECT pg_promote()`, `ALTER SYSTEM RESET ALL`, `SELECT pg_reload_conf()`)
	s.url.Store(new(s.primary.URL(database, password, database)))
}

// snapshotDisk copies every file, the slots too, and returns what puts them back.
func (s *source) snapshotDisk() (restore func()) {
	saved := s.primary.DataDir() + ".saved"
	s.shutDown()
	harness.Check(s.t, exec.CommandContext(s.t.Context(), "cp", "-Rp", s.primary.DataDir(), saved).Run())
	s.startPrimary()
	return func() {
		s.discard(s.primary)
		harness.Check(s.t, os.Rename(saved, s.primary.DataDir()))
		s.startPrimary()
	}
}
