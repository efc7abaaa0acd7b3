// Package preflight finds all that would stop a spec from working on a PostgreSQL database, or harm that database.
package preflight

import (
	"context"
	"crypto/tls"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/match"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

const preflightTimeout = 30 * time.Second

func oidsOf(tables []source.SelectedTable) []uint32 {
	oids := make([]uint32, len(tables))
	for i, table := range tables {
		oids[i] = table.OID
	}
	return oids
}

type preflight struct {
	options  source.PreflightOptions
	address  connectors.Address
	db       *pgdb.DB
	conn     *pgx.Conn
	provider provider
	version  int
	spec     connectors.Spec
	role     string // quoted
	found    source.Findings
	// conflicts has what is wrong with how the spec selects each table, and guarded the routed ones of which it hides something.
	conflicts match.Conflicts
	guarded   []guardedTable
	// ownerFilters has, by table, the row filters that the owner has to publish.
	ownerFilters map[uint32]string
}

// Run is source.Provisioner's Preflight for PostgreSQL.
func Run(ctx context.Context, spec connectors.Spec, dial source.DialFunc, options source.PreflightOptions) (source.Findings, error) {
	p := &preflight{options: options, spec: spec, conflicts: match.Conflicts{}, ownerFilters: map[uint32]string{}}
	err := p.examine(ctx, dial, p.checkSelection)
	return p.found, err
}

// examine checks the server, and then runs more.
func (p *preflight) examine(ctx context.Context, dial source.DialFunc, more func(context.Context) error) (err error) {
	if p.db, err = pgdb.Open(p.spec.Source, dial); err != nil {
		return err
	}
	defer p.db.Close()
	p.address = p.db.Address()
	if p.role, p.provider = connectors.QuoteIdentifier(p.address.User), providerAt(p.address); p.provider.refusePooler(p.address, &p.found.Checks) {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	if err := p.run(bounded, more); err != nil {
		d := p.provider.advise(pgdb.Diagnose(err), p.address, err)
		p.found.Checks.Fail(d.Check, d.Fix, "%s", d.Message)
	} else {
		p.found.Reached = true
	}
	return ctx.Err()
}

func (p *preflight) run(ctx context.Context, more func(context.Context) error) (err error) {
	if p.conn, err = p.db.Connect(ctx); err != nil {
		return err
	}
	defer pgdb.Hangup(p.conn.PgConn())
	p.version = pgdb.MajorVersion(p.conn.PgConn())
	p.found.Checks.Pass("connection", "Connected to PostgreSQL %d.", p.version)
	p.checkTLS()
	if _, err := p.conn.Exec(ctx, "SET lock_timeout = '5s'; SET idle_in_transaction_session_timeout = '10s'"); err != nil {
		return err
	}
	if err := p.checkServer(ctx); err != nil {
		return err
	}
	return more(ctx)
}

func (p *preflight) checkSelection(ctx context.Context) error {
	if err := p.checkTakeover(ctx); err != nil {
		return err
	}
	if err := p.checkTables(ctx); err != nil {
		return err
	}
	rows, err := pgdb.ReadRowEstimates(ctx, p.conn, oidsOf(p.found.Tables))
	for i, table := range p.found.Tables {
		p.found.Tables[i].Rows = rows[table.OID]
	}
	if err == nil && p.spec.Snapshot.Mode != connectors.SnapshotNever {
		p.estimateCopy(ctx, slices.DeleteFunc(slices.Clone(p.found.Tables), func(table source.SelectedTable) bool { return p.options.Running && p.isRouted(table) }))
	}
	return err
}

func (p *preflight) isRouted(table source.SelectedTable) bool {
	return table.KeepsRoute(p.spec, p.options.Routes)
}

func (p *preflight) checkTakeover(ctx context.Context) error {
	if !p.options.TakesOver {
		return nil
	}
	return pgdb.CheckTakeover(ctx, p.conn, p.spec.Source, &p.found.Checks)
}

func (p *preflight) checkTLS() {
	at, mode := p.db.CurrentEndpoint(p.spec.Source.TLS)
	_, encrypted := p.conn.PgConn().Conn().(*tls.Conn)
	const fix = "Remove sslmode from source.url, and put a private CA's certificate in source.tls.ca."
	switch {
	case mode == connectors.SSLVerifyCA || mode == connectors.SSLVerifyFull:
		p.found.Checks.Pass("tls", "The connection is encrypted and the server's certificate is verified.")
	case at.IsLoopback():
		p.found.Checks.Pass("tls", "The connection stays on this machine.")
	case encrypted:
		p.found.Checks.Warn("tls", fix, "The connection is encrypted, but the server's certificate is not verified.")
	default:
		p.found.Checks.Warn("tls", fix, "The connection is not encrypted.")
	}
}
