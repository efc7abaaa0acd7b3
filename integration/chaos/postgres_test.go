package chaos

import (
	"context"
	"encoding/binary"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/integration/chaos/checker"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/integration/link"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

// postgresDatabase is a database.
type postgresDatabase struct {
	*site
	primary, standby *localstack.Postgres
	// ownerURL leads to the primary.
	ownerURL atomic.Pointer[string]
}

const (
	appDatabase = "app"
	standbySlot = "standby"
)

func (s *site) newPostgresDatabase(bin string, bulkRows int) *postgresDatabase {
	p := &postgresDatabase{site: s, primary: s.newPostgres(bin, "source")}
	p.start()
	p.ownerURL.Store(new(harness.Must(p.primary.EnsureDatabase(s.t.Context(), appDatabase, password))(s.t)))
	p.exec(checker.PostgresSchema(bulkRows))
	return p
}

func (*postgresDatabase) url(links []*link.Link) string { return databaseURL(appDatabase, links...) }

func (*postgresDatabase) schema() string { return "public" }

func (*postgresDatabase) protocol() link.Protocol { return link.Postgres() }

func (p *postgresDatabase) port() int { return p.primary.Port }

// app is the primary's database as its owner, and admin as the superuser.
func (p *postgresDatabase) app() *harness.Database {
	return &harness.Database{TB: p.t, URL: *p.ownerURL.Load()}
}

func (p *postgresDatabase) admin() *harness.Database { return p.asSuperuser(p.primary) }

func (p *postgresDatabase) asSuperuser(server *localstack.Postgres) *harness.Database {
	return &harness.Database{TB: p.t, URL: server.SuperuserURL(appDatabase)}
}

func (p *postgresDatabase) connect(ctx context.Context) (session, error) {
	conn, err := pgx.Connect(ctx, p.app().URL)
	return session{
		exec: func(sql string) error {
			_, err := conn.Exec(ctx, sql)
			return err
		},
		close: func() { _ = conn.Close(ctx) },
	}, err
}

func (p *postgresDatabase) exec(sql string) { p.app().Exec(sql) }

func (p *postgresDatabase) query(sql string) [][]string {
	return harness.Query[[][]string](p.app(),
		`SELECT json_agg(ARRAY(SELECT value FROM json_each_text(to_json(r)))) FROM (`+sql+`) r`)
}

func (p *postgresDatabase) shutDown() { harness.RequireCleanShutdown(p.t, p.primary) }

func (p *postgresDatabase) crash() { p.primary.Crash() }

func (p *postgresDatabase) start() { harness.Check(p.t, p.primary.Start(p.t.Context())) }

func (p *postgresDatabase) addStandby(port int) {
	p.standby = p.own(harness.Must(p.primary.StartStandby(p.t.Context(), p.folder("source"), port, standbySlot))(p.t))
}

// syncSlots has the standby copy the slots, and the stream wait for it.
func (p *postgresDatabase) syncSlots() {
	p.asSuperuser(p.standby).Exec(`ALTER SYSTEM SET primary_conninfo = '`+p.admin().URL+`'`,
		`ALTER SYSTEM SET sync_replication_slots = on`, `SELECT pg_reload_conf()`)
	p.admin().Exec(`ALTER SYSTEM SET synchronized_standby_slots = '`+standbySlot+`'`, `SELECT pg_reload_conf()`)
}

// awaitSynced hurries both servers, which would take up to half a minute.
func (p *postgresDatabase) awaitSynced(slot string) {
	standby := p.asSuperuser(p.standby)
	eventually(p.t, func(context.Context) error {
		p.admin().Exec(`SELECT pg_log_standby_snapshot()`, `SELECT pg_sleep(0.2)`)
		return harness.Unless(harness.Query[bool](standby, `SELECT pg_reload_conf() AND count(*) > 0 FROM pg_replication_slots
			WHERE slot_name = $1 AND synced AND NOT temporary`, slot),
			"the slot %s is not synced", slot)
	})
}

func (p *postgresDatabase) failOver() {
	p.discard(p.primary)
	p.primary, p.standby = p.standby, nil
	p.admin().Exec(`SELECT pg_promote()`, `ALTER SYSTEM RESET ALL`, `SELECT pg_reload_conf()`)
	p.ownerURL.Store(new(p.primary.URL(appDatabase, password, appDatabase)))
}

// snapshotDisk copies the slots too.
func (p *postgresDatabase) snapshotDisk() (restore func()) {
	saved := p.primary.DataDir() + ".saved"
	p.shutDown()
	harness.Check(p.t, exec.CommandContext(p.t.Context(), "cp", "-Rp", p.primary.DataDir(), saved).Run())
	p.start()
	return func() {
		p.discard(p.primary)
		harness.Check(p.t, os.Rename(saved, p.primary.DataDir()))
		p.start()
	}
}

func (*postgresDatabase) frameAsChange(content []byte) []byte {
	const updateHeader = "w012345670123456701234567U"
	return slices.Concat(copyDataHeader(len(updateHeader)+len(content)), []byte(updateHeader), content)
}

func (*postgresDatabase) oversizedMessage() []byte {
	return append(copyDataHeader(1<<30), make([]byte, 1<<20)...)
}

func copyDataHeader(size int) []byte {
	return binary.BigEndian.AppendUint32([]byte("d"), uint32(size+4))
}

func (p *postgresDatabase) leftovers() []string { return p.admin().ReplicationLeftovers() }

func (*postgresDatabase) leftoverKinds() []string {
	return []string{"slot ", "publication ", "session "}
}
