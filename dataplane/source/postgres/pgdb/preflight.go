package pgdb

import (
	"context"
	"crypto/tls"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/registry"
	"github.com/headgate-cdc/headgate/tenants"
)

const preflightTimeout = 30 * time.Second

// Selected is a table that a spec selects.
type Selected struct {
	Table
	Keyed bool
	// Rows is by the source's statistics.
	Rows int64
	// Entry is the entry of the spec that selects it: one that names it, or else the first that matches.
	Entry connectors.TableEntry
	// Columns gives each column's number by its name. It is nil if the table was not looked at.
	Columns map[string]int16
}

// Binding returns the table's present names.
func (s Selected) Binding() connectors.Binding {
	return connectors.Binding{Table: s.Name, Columns: s.Columns}
}

func oidsOf(tables []Selected) []uint32 {
	oids := make([]uint32, len(tables))
	for i, table := range tables {
		oids[i] = table.OID
	}
	return oids
}

// PreflightOptions is what the preflight must know beyond the spec.
type PreflightOptions struct {
	// Room is the storage that a copy may take. One that surely fits is not estimated.
	Room tenants.Size
	// Slot is the connector's, if it has had one. Unless Running, it will be dropped, and all tables copied anew.
	Slot    string
	Running bool
	// TakesOver says that the spec's slot has yet to become the connector's.
	TakesOver bool
	// Routes is the connector's, if it has any; one without an OID stands for the table of its name.
	// Another table that cannot be captured is then only skipped, unless the spec names it and Strict is set.
	Routes []connectors.Route
	Strict bool
	// Excluded is Findings.Excluded from when the spec was last saved.
	Excluded []connectors.ExcludedTable
	// Saved is the spec that the connector has had so far. It is zero for a new one.
	Saved connectors.Spec
}

// Findings is the outcome of a preflight.
type Findings struct {
	Checks  connectors.Checks
	Tables  []Selected
	Skipped []connectors.SkippedTable
	// Excluded has the tables that excludeTables names, also by a name that they have lost.
	Excluded []connectors.ExcludedTable
	// SignalTable is an OID, or 0.
	SignalTable uint32
	// Reached says that the source answered, and HasSlot that Circumstances.Slot is there.
	Reached, HasSlot bool
	// Copy is zero unless the first copy was estimated.
	Copy Estimate
	// Existing is Router's. The caller fills it.
	Existing map[string]connectors.ExistingTopic
}

// Has reports whether the spec was found to select a table of that name.
func (f Findings) Has(name connectors.TableName) bool {
	return slices.ContainsFunc(f.Tables, func(table Selected) bool { return table.Name == name })
}

type preflight struct {
	PreflightOptions
	db       *DB
	conn     *pgx.Conn
	provider provider
	version  int
	spec     connectors.Spec
	role     string // quoted
	checks   connectors.Checks
	found    Findings // but for Checks
	// conflicts has what is wrong with how the spec selects each table, and guarded the routed ones of which it hides something.
	conflicts map[uint32]connectors.Checks
	guarded   []guardedTable
	// ownerFilters has, by table, the row filters that the owner has to publish.
	ownerFilters map[uint32]string
}

// Preflight finds all that would stop a valid spec from working, or harm the source, and the tables
// that the spec selects. It changes nothing. Whatever goes wrong with the source is a failed check.
func Preflight(ctx context.Context, spec connectors.Spec, dial DialFunc, circumstances PreflightOptions) (Findings, error) {
	p := &preflight{PreflightOptions: circumstances, spec: spec, conflicts: map[uint32]connectors.Checks{}, ownerFilters: map[uint32]string{}}
	err := p.examine(ctx, dial, p.checkSelection)
	if spec.Format.Registry != "" && (!p.Running || p.Strict) {
		p.checkRegistry(ctx, registry.At(spec.Format.Registry, dial))
	}
	p.found.Checks = p.checks
	return p.found, err
}

func (p *preflight) checkRegistry(ctx context.Context, remote *registry.Remote) {
	defer remote.Close()
	if err := remote.Check(ctx); err != nil {
		_, reason := connectors.Explain(err)
		p.checks.Fail("registry", "Correct format.registry. Without it, a tenant's connector uses the built-in registry.", "%s", reason)
	}
	p.checks.Pass("registry", "The schema registry answers.")
}

// examine checks the server, and then runs more.
func (p *preflight) examine(ctx context.Context, dial DialFunc, more func(context.Context) error) (err error) {
	if p.db, err = Open(p.spec.Source, dial); err != nil {
		return err
	}
	defer p.db.Close()
	if p.role, p.provider = connectors.QuoteIdentifier(p.db.address.User), providerAt(p.db.address); p.provider.refusePooler(p.db.address, &p.checks) {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	if err := p.run(bounded, more); err != nil {
		d := p.provider.advise(Diagnose(err), p.db.address, err)
		p.checks.Fail(d.Check, d.Fix, "%s", d.Message)
	} else {
		p.found.Reached = true
	}
	return ctx.Err()
}

func (p *preflight) run(ctx context.Context, more func(context.Context) error) (err error) {
	if p.conn, err = p.db.Connect(ctx); err != nil {
		return err
	}
	defer Hangup(p.conn.PgConn())
	p.version = MajorVersion(p.conn.PgConn())
	p.checks.Pass("connection", "Connected to PostgreSQL %d.", p.version)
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
	rows, err := ReadRowEstimates(ctx, p.conn, oidsOf(p.found.Tables))
	for i, table := range p.found.Tables {
		p.found.Tables[i].Rows = rows[table.OID]
	}
	if err == nil && p.spec.Snapshot.Mode != connectors.SnapshotNever {
		p.estimateCopy(ctx, slices.DeleteFunc(slices.Clone(p.found.Tables), func(table Selected) bool { return p.Running && p.isRouted(table) }))
	}
	return err
}

func (p *preflight) isRouted(table Selected) bool { return isSettled(p.spec, p.Routes, table.Table) }

func (p *preflight) checkTLS() {
	at := p.db.locator.current()
	mode := sslMode(p.db.address, at, p.spec.Source.TLS)
	_, encrypted := p.conn.PgConn().Conn().(*tls.Conn)
	const fix = "Remove sslmode from source.url, and put a private CA's certificate in source.tls.ca."
	switch {
	case mode == connectors.SSLVerifyCA || mode == connectors.SSLVerifyFull:
		p.checks.Pass("tls", "The connection is encrypted and the server's certificate is verified.")
	case at.IsLoopback():
		p.checks.Pass("tls", "The connection stays on this machine.")
	case encrypted:
		p.checks.Warn("tls", fix, "The connection is encrypted, but the server's certificate is not verified.")
	default:
		p.checks.Warn("tls", fix, "The connection is not encrypted.")
	}
}
