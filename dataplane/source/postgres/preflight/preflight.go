// Package preflight finds all that would stop a spec from working on a PostgreSQL database, or harm that database.
package preflight

import (
	"context"
	"crypto/tls"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/inspection"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

func oidsOf(tables []source.SelectedTable) []uint32 {
	oids := make([]uint32, len(tables))
	for i, table := range tables {
		oids[i] = pgdb.OID(table.ID)
	}
	return oids
}

// preflight is one run of the checks. It leaves nothing behind: what it tries on the server, it rolls back.
type preflight struct {
	inspection.Inspection

	db       *pgdb.DB
	conn     *pgx.Conn
	address  connectors.Address
	provider provider
	// version is the server's major version.
	version int
	// role is the user's name, quoted for SQL.
	role string
	// ownerFilters has, by table, the row filters that the owner has to publish.
	ownerFilters map[uint32]string
}

// Run is source.Provisioner's Preflight for PostgreSQL.
func Run(
	ctx context.Context, spec connectors.Spec, dial source.DialFunc, options source.PreflightOptions,
) (source.Findings, error) {
	p := &preflight{Inspection: inspection.Inspection{Spec: spec, Options: options}, ownerFilters: map[uint32]string{}}
	err := p.examine(ctx, dial, p.checkSelection)
	return p.Found, err
}

// examine connects, checks the server, and then calls checkMore. It fails only for an invalid source or if ctx ends.
func (p *preflight) examine(ctx context.Context, dial source.DialFunc, checkMore func(context.Context) error) error {
	db, err := pgdb.Open(p.Spec.Source, dial)
	if err != nil {
		return err
	}
	defer db.Close()
	p.db = db
	p.address = db.Address()
	p.role = connectors.QuoteIdentifier(p.address.User)
	p.provider = providerAt(p.address)
	if p.provider.refusePooler(p.address, &p.Found.Checks) {
		return nil
	}
	return p.Run(ctx, func(ctx context.Context) error { return p.connectAndCheck(ctx, checkMore) }, p.Explain)
}

// Explain words an error for the tenant, with the provider's own fix if it has one.
func (p *preflight) Explain(err error) (check, message, fix string) {
	diagnosis := p.provider.advise(pgdb.Diagnose(err), p.address, err)
	return diagnosis.Check, diagnosis.Message, diagnosis.Fix
}

func (p *preflight) connectAndCheck(ctx context.Context, checkMore func(context.Context) error) error {
	conn, err := p.db.Connect(ctx)
	if err != nil {
		return err
	}
	defer pgdb.CloseConn(conn.PgConn())
	p.conn = conn
	p.version = pgdb.MajorVersion(conn.PgConn())
	p.Pass("connection", "Connected to PostgreSQL %d.", p.version)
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
	if p.Options.TakesOver {
		if err := pgdb.CheckTakeover(ctx, p.conn, p.Spec.Source, &p.Found.Checks); err != nil {
			return err
		}
	}
	if err := p.checkTables(ctx); err != nil {
		return err
	}
	rows, err := pgdb.ReadRowEstimates(ctx, p.conn, oidsOf(p.Found.Tables))
	if err != nil {
		return err
	}
	for i, table := range p.Found.Tables {
		p.Found.Tables[i].Rows = rows[pgdb.OID(table.ID)]
	}
	p.EstimateSnapshot(ctx, p)
	return nil
}

func (p *preflight) checkTLS() {
	at, mode := p.db.CurrentEndpoint(p.Spec.Source.TLS)
	_, encrypted := p.conn.PgConn().Conn().(*tls.Conn)
	p.CheckTLS(at, mode, encrypted)
}
