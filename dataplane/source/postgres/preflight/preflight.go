// Package preflight finds all that would stop a spec from working on a PostgreSQL database, or harm that database.
package preflight

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/match"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

const preflightTimeout = 30 * time.Second

func oidsOf(tables []source.SelectedTable) []uint32 {
	oids := make([]uint32, len(tables))
	for i, table := range tables {
		oids[i] = pgdb.OID(table.ID)
	}
	return oids
}

// preflight is one run of the checks. It leaves nothing behind: what it tries on the server, it rolls back.
//
// The checks go from the connection to the server and then to each table. A check that finds a problem records it,
// with its fix, and returns nil, so that one run shows every problem. A method returns an error only if the run cannot
// go on, and that error becomes a last failed check.
type preflight struct {
	spec    connectors.Spec
	options source.PreflightOptions

	db       *pgdb.DB
	conn     *pgx.Conn
	address  connectors.Address
	provider provider
	// version is the server's major version.
	version int
	// role is the user's name, quoted for SQL.
	role string

	found source.Findings
	// conflicts has what is wrong with how the spec selects each table.
	conflicts match.Conflicts
	// guarded has the tables checked so far of which the spec hides something.
	guarded []guardedTable
	// ownerFilters has, by table, the row filters that the owner has to publish.
	ownerFilters map[uint32]string
}

func (p *preflight) fail(check, fix, format string, args ...any) {
	p.found.Checks.Fail(check, fix, format, args...)
}

func (p *preflight) warn(check, fix, format string, args ...any) {
	p.found.Checks.Warn(check, fix, format, args...)
}

// pass does nothing if the check already has a result, so it needs no condition after fail or warn.
func (p *preflight) pass(check, format string, args ...any) {
	p.found.Checks.Pass(check, format, args...)
}

// separately runs some checks and returns their results, instead of adding them to the findings.
func (p *preflight) separately(check func()) connectors.Checks {
	earlier := p.found.Checks
	p.found.Checks = nil
	check()
	results := p.found.Checks
	p.found.Checks = earlier
	return results
}

// takesSnapshots reports whether the spec has the existing rows read.
func (p *preflight) takesSnapshots() bool { return p.spec.Snapshot.Mode != connectors.SnapshotNever }

// Run is source.Provisioner's Preflight for PostgreSQL.
func Run(
	ctx context.Context, spec connectors.Spec, dial source.DialFunc, options source.PreflightOptions,
) (source.Findings, error) {
	p := &preflight{options: options, spec: spec, conflicts: match.Conflicts{}, ownerFilters: map[uint32]string{}}
	err := p.examine(ctx, dial, p.checkSelection)
	return p.found, err
}

// examine connects, checks the server, and then calls checkMore. It fails only for an invalid source or if ctx ends.
func (p *preflight) examine(ctx context.Context, dial source.DialFunc, checkMore func(context.Context) error) error {
	db, err := pgdb.Open(p.spec.Source, dial)
	if err != nil {
		return err
	}
	defer db.Close()
	p.db = db
	p.address = db.Address()
	p.role = connectors.QuoteIdentifier(p.address.User)
	p.provider = providerAt(p.address)
	if p.provider.refusePooler(p.address, &p.found.Checks) {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	if err := p.connectAndCheck(bounded, checkMore); err != nil {
		diagnosis := p.provider.advise(pgdb.Diagnose(err), p.address, err)
		p.fail(diagnosis.Check, diagnosis.Fix, "%s", diagnosis.Message)
	} else {
		p.found.Reached = true
	}
	return ctx.Err()
}

func (p *preflight) connectAndCheck(ctx context.Context, checkMore func(context.Context) error) error {
	conn, err := p.db.Connect(ctx)
	if err != nil {
		return err
	}
	defer pgdb.CloseConn(conn.PgConn())
	p.conn = conn
	p.version = pgdb.MajorVersion(conn.PgConn())
	p.pass("connection", "Connected to PostgreSQL %d.", p.version)
	p.checkTLS()
	if _, err := conn.Exec(ctx, "SET lock_timeout = '5s'; SET idle_in_transaction_session_timeout = '10s'"); err != nil {
		return fmt.Errorf("set timeouts: %w", err)
	}
	if err := p.checkServer(ctx); err != nil {
		return err
	}
	return checkMore(ctx)
}

// checkSelection checks what the spec selects, and estimates its first snapshot.
func (p *preflight) checkSelection(ctx context.Context) error {
	if p.options.TakesOver {
		if err := pgdb.CheckTakeover(ctx, p.conn, p.spec.Source, &p.found.Checks); err != nil {
			return err
		}
	}
	if err := p.checkTables(ctx); err != nil {
		return err
	}
	rows, err := pgdb.ReadRowEstimates(ctx, p.conn, oidsOf(p.found.Tables))
	if err != nil {
		return err
	}
	for i, table := range p.found.Tables {
		p.found.Tables[i].Rows = rows[pgdb.OID(table.ID)]
	}
	if !p.takesSnapshots() {
		return nil
	}
	unread := slices.Clone(p.found.Tables)
	if p.options.Running {
		unread = slices.DeleteFunc(unread, p.isRouted)
	}
	p.estimateSnapshot(ctx, unread)
	return nil
}

// isRouted reports whether a table already has a topic, and keeps it under this spec.
func (p *preflight) isRouted(table source.SelectedTable) bool {
	return table.KeepsRoute(p.spec, p.options.Routes)
}

func (p *preflight) checkTLS() {
	at, mode := p.db.CurrentEndpoint(p.spec.Source.TLS)
	_, encrypted := p.conn.PgConn().Conn().(*tls.Conn)
	const fix = "Remove sslmode from source.url, and put a private CA's certificate in source.tls.ca."
	switch {
	case mode == connectors.SSLVerifyCA || mode == connectors.SSLVerifyFull:
		p.pass("tls", "The connection is encrypted and the server's certificate is verified.")
	case at.IsLoopback():
		p.pass("tls", "The connection stays on this machine.")
	case encrypted:
		p.warn("tls", fix, "The connection is encrypted, but the server's certificate is not verified.")
	default:
		p.warn("tls", fix, "The connection is not encrypted.")
	}
}
