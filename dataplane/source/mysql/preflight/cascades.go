package preflight

import (
	"context"
	"fmt"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

const (
	cascadesCheck = "cascades"
	cascadesFix   = "Give its entry in tables, or the whole spec, cascades: repair. Headgate then compares the table " +
		"with its topic after each change that can cascade. Or make those keys RESTRICT, or use MySQL 9.6 or later " +
		"with innodb_native_foreign_keys off."
)

// unloggedCascades says which foreign keys change a table's rows without the binlog showing it. It is "" if none does.
func (p *preflight) unloggedCascades(t *mydb.Table) string {
	var keys []string
	for _, key := range mydb.CascadingKeys(t.Definition) {
		keys = append(keys, fmt.Sprintf("%s (to %s)", key.Name, key.Parent))
	}
	if len(keys) == 0 || p.logsCascades {
		return ""
	}
	return fmt.Sprintf("The server does not log the rows of %s that a foreign key's CASCADE or SET NULL changes: %s.",
		t.Name, strings.Join(keys, ", "))
}

// checkCascades fails a table whose rows can change unlogged, unless the spec has that repaired. A repair begins when
// the binlog shows a change of a table from which a cascade can start, so all of those must be found and be logged.
func (p *preflight) checkCascades(ctx context.Context, t *mydb.Table) error {
	problem := p.unloggedCascades(t)
	if problem == "" {
		return nil
	}
	if !p.Spec.RepairsCascades(t.Name) {
		p.Fail(cascadesCheck, cascadesFix, "%s", problem)
		return nil
	}
	ancestors, err := mydb.ReadAncestors(ctx, p.conn, t)
	if err != nil {
		return err
	}
	for _, ancestor := range ancestors {
		if err := p.lookUp(ctx, ancestor.Table); err != nil {
			return err
		}
		p.checkLogged(ancestor.Table)
		if p.tables[ancestor.Table].isDenied {
			p.Fail("rights", p.grantSQL("SELECT", mydb.QuoteTable(ancestor.Table)),
				"The user may not read %s, whose changes cascade to %s.", ancestor.Table, t.Name)
		}
	}
	return nil
}
