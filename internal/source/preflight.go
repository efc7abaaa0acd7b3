package source

import (
	"context"
	"crypto/tls"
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
	// Replaced names a slot that will be dropped to make way for the connector's.
	Replaced string
}

// Findings is the outcome of a preflight.
type Findings struct {
	Checks connectors.Checks
	Tables []Selected
	// Copy is zero unless the first copy was estimated.
	Copy Estimate
}

type preflight struct {
	Circumstances
	db       *Database
	conn     *pgx.Conn
	version  int
	spec     connectors.Spec
	role     string // quoted
	checks   connectors.Checks
	estimate Estimate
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

	p := &preflight{Circumstances: circumstances, db: db, spec: spec, role: connectors.QuoteIdentifier(db.config.User)}
	tables, err := p.run(bounded)
	if err != nil {
		d := diagnose(err)
		p.checks.Fail(d.check, d.fix, "%s", d.message)
	}
	return Findings{p.checks, tables, p.estimate}, ctx.Err()
}

func (p *preflight) run(ctx context.Context) (_ []Selected, err error) {
	if p.conn, err = p.db.Connect(ctx); err != nil {
		return nil, err
	}
	defer Hangup(p.conn.PgConn())
	p.version = majorVersion(p.conn.PgConn())
	p.checks.Pass("connection", "Connected to PostgreSQL %d.", p.version)
	p.checkTLS()
	if _, err := p.conn.Exec(ctx, "SET lock_timeout = '5s'"); err != nil {
		return nil, err
	}
	if err := p.checkServer(ctx); err != nil {
		return nil, err
	}
	tables, err := p.checkTables(ctx)
	if err == nil && p.spec.Snapshot.Mode != connectors.SnapshotNever {
		p.estimateCopy(ctx, tables)
	}
	return tables, err
}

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
