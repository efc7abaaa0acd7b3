package source

import (
	"context"
	"crypto/tls"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

const preflightTimeout = 30 * time.Second

// Selected is a table that a spec selects.
type Selected struct {
	Table
	Keyed bool
	// Entry is the entry of the spec that selects it: one that names it, or else the first that matches.
	Entry connectors.TableEntry
}

// Circumstances is what the preflight must know beyond the spec.
type Circumstances struct {
	// Room is the storage that a copy may take. One that surely fits is not estimated.
	Room tenants.Size
	// Slot is the connector's, if it has had one. Unless Running, it will be dropped, and all tables copied anew.
	Slot    string
	Running bool
	// Routes is the connector's, if it has any; one without an OID stands for the table of its name.
	// Another table that cannot be captured is then only skipped, unless the spec names it and Strict is set.
	Routes []connectors.Route
	Strict bool
}

// Findings is the outcome of a preflight.
type Findings struct {
	Checks  connectors.Checks
	Tables  []Selected
	Skipped []connectors.SkippedTable
	// SignalTable is an OID, or 0.
	SignalTable uint32
	// Reached says that the source answered, and HasSlot that Circumstances.Slot is there.
	Reached, HasSlot bool
	// Copy is zero unless the first copy was estimated.
	Copy Estimate
}

type preflight struct {
	Circumstances
	db      *Database
	conn    *pgx.Conn
	version int
	spec    connectors.Spec
	role    string // quoted
	checks  connectors.Checks
	found   Findings // but for Checks
	// conflicts has what is wrong with how the spec selects each table, and guarded the routed ones of which it hides something.
	conflicts map[uint32]connectors.Checks
	guarded   []guardedTable
}

// Preflight finds all that would stop a valid spec from working, or harm the source, and the tables
// that the spec selects. It changes nothing. Whatever goes wrong with the source is a failed check.
func Preflight(ctx context.Context, spec connectors.Spec, dial DialFunc, circumstances Circumstances) (Findings, error) {
	db, err := Open(spec.Source, dial)
	if err != nil {
		return Findings{}, err
	}
	defer db.Close()
	bounded, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()

	p := &preflight{Circumstances: circumstances, db: db, spec: spec, conflicts: map[uint32]connectors.Checks{}, role: connectors.QuoteIdentifier(db.config.User)}
	if err := p.run(bounded); err != nil {
		d := diagnose(err)
		p.checks.Fail(d.check, d.fix, "%s", d.message)
	} else {
		p.found.Reached = true
	}
	p.found.Checks = p.checks
	return p.found, ctx.Err()
}

func (p *preflight) run(ctx context.Context) (err error) {
	if p.conn, err = p.db.Connect(ctx); err != nil {
		return err
	}
	defer Hangup(p.conn.PgConn())
	p.version = majorVersion(p.conn.PgConn())
	p.checks.Pass("connection", "Connected to PostgreSQL %d.", p.version)
	p.checkTLS()
	if _, err := p.conn.Exec(ctx, "SET lock_timeout = '5s'"); err != nil {
		return err
	}
	if err := p.checkServer(ctx); err != nil {
		return err
	}
	if err = p.checkTables(ctx); err == nil && p.spec.Snapshot.Mode != connectors.SnapshotNever {
		p.estimateCopy(ctx, slices.DeleteFunc(slices.Clone(p.found.Tables), func(table Selected) bool { return p.Running && p.isRouted(table) }))
	}
	return err
}

func (p *preflight) isRouted(table Selected) bool { return isSettled(p.spec, p.Routes, table.Table) }

func (p *preflight) checkTLS() {
	address, _ := connectors.ParseAddress(p.spec.Source.URL)
	mode := sslMode(address, p.spec.Source.TLS)
	_, encrypted := p.conn.PgConn().Conn().(*tls.Conn)
	const fix = "Remove sslmode from source.url, and put a private CA's certificate in source.tls.ca."
	switch {
	case mode == connectors.SSLVerifyCA || mode == connectors.SSLVerifyFull:
		p.checks.Pass("tls", "The connection is encrypted and the server's certificate is verified.")
	case address.IsLoopback():
		p.checks.Pass("tls", "The connection stays on this machine.")
	case encrypted:
		p.checks.Warn("tls", fix, "The connection is encrypted, but the server's certificate is not verified.")
	default:
		p.checks.Warn("tls", fix, "The connection is not encrypted.")
	}
}
