// Package preflight finds all that would stop a spec from working on a MySQL or MariaDB server.
package preflight

import (
	"cmp"
	"context"
	"fmt"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/inspection"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// preflight is one run of the checks. It only reads, and needs no right but SELECT, REPLICATION SLAVE and
// REPLICATION CLIENT.
type preflight struct {
	inspection.Inspection

	db       *mydb.DB
	conn     *mydb.Conn
	provider provider
	// account is the user as the server knows it, quoted for SQL.
	account string
	// log is zero if there is no binlog, or the user may not ask about it.
	log          mydb.LogStatus
	logsCascades bool

	// tables has those that have been looked at, and sizes the sizes of those that are captured or listed.
	tables map[connectors.TableName]lookup
	sizes  map[connectors.TableName]mydb.Size
}

// Run is source.Provisioner's Preflight for MySQL and MariaDB.
func Run(
	ctx context.Context, spec connectors.Spec, dial source.DialFunc, options source.PreflightOptions,
) (source.Findings, error) {
	p := &preflight{Inspection: inspection.Inspection{Spec: spec, Options: options}}
	err := p.examine(ctx, dial, p.checkSelection)
	return p.Found, err
}

// examine connects, checks the server, and then calls checkMore. It fails only for an invalid source or if ctx ends.
func (p *preflight) examine(ctx context.Context, dial source.DialFunc, checkMore func(context.Context) error) error {
	db, err := mydb.Open(p.Spec.Source, dial)
	if err != nil {
		return err
	}
	defer db.Close()
	p.db = db
	p.provider = providerAt(db.Address().First().Host)
	p.tables = map[connectors.TableName]lookup{}
	p.Found.HasSlot = true // There are no slots, so none can be missing.
	return p.Run(ctx, func(ctx context.Context) error { return p.connectAndCheck(ctx, checkMore) }, p.Explain)
}

// Explain words an error for the tenant, with the provider's own fix if it has one.
func (p *preflight) Explain(err error) (check, message, fix string) {
	diagnosis := mydb.Diagnose(err)
	return diagnosis.Check, diagnosis.Message, cmp.Or(inspection.CertificateFix(p.provider.name, err), diagnosis.Fix)
}

func (p *preflight) connectAndCheck(ctx context.Context, checkMore func(context.Context) error) error {
	conn, err := p.db.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	p.conn = conn
	p.Pass("connection", "Connected to %s.", conn.Server)
	p.CheckTLS(p.db.Endpoint(ctx), p.db.SSLMode(ctx), conn.IsEncrypted)
	if !p.checkVersion() {
		return nil // Its catalog could be misread.
	}
	if err := p.checkServer(ctx); err != nil {
		return err
	}
	return checkMore(ctx)
}

// checkSelection checks what the spec selects, and estimates its first snapshot.
func (p *preflight) checkSelection(ctx context.Context) error {
	if err := p.checkTakeover(ctx); err != nil {
		return err
	}
	if err := p.checkTables(ctx); err != nil {
		return err
	}
	if err := p.readSizes(ctx, namesOf(p.Found.Tables)); err != nil {
		return err
	}
	for i, table := range p.Found.Tables {
		p.Found.Tables[i].Rows = p.sizes[table.Name].Rows
	}
	p.EstimateSnapshot(ctx, p)
	return nil
}

func (p *preflight) readSizes(ctx context.Context, tables []connectors.TableName) (err error) {
	if !p.conn.Server.IsMariaDB {
		// MySQL would answer from a cache that can be a day old.
		if err := p.conn.Exec(ctx, "SET information_schema_stats_expiry = 0"); err != nil {
			return fmt.Errorf("ask for fresh statistics: %w", err)
		}
	}
	p.sizes, err = mydb.ReadSizes(ctx, p.conn, tables)
	return err
}

func namesOf(tables []source.SelectedTable) []connectors.TableName {
	names := make([]connectors.TableName, len(tables))
	for i, table := range tables {
		names[i] = table.Name
	}
	return names
}
