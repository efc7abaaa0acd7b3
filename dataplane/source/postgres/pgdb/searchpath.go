package pgdb

import (
	"context"
	"fmt"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
)

// Headgate's sessions look names up in pg_catalog alone, so that no object in the database can shadow
// a built-in one, and values are always printed alike. But some statements make the server run the
// application's code, which may rely on the application's search_path: the planner inlines the SQL
// functions of a table's indexes, and DDL fires event triggers. Only those get the longer path.

// IsUnresolvedName reports whether a statement failed on a name that another search_path might find.
func IsUnresolvedName(err error) bool {
	code := Code(err)
	return code == pgerrcode.UndefinedFunction || code == pgerrcode.UndefinedTable || code == pgerrcode.UndefinedObject
}

// UseApplicationPath sets search_path, until the transaction or savepoint ends, to what the application's
// code is likely to expect around a table, which may be 0. The server still looks in pg_catalog first.
//
// The path has what is set for Headgate's role, the table's owner and the database; then the server's default;
// then the schemas of the table, of the functions that its indexes use, and of event triggers.
func UseApplicationPath(ctx context.Context, q Querier, table uint32) error {
	var path string
	err := q.QueryRow(ctx, `
		SELECT set_config('search_path', concat_ws(', ',
			(SELECT string_agg(nullif(substr(setting, length('search_path=') + 1), ''), ', '
				ORDER BY setrole = 0, setdatabase = 0)
				FROM pg_db_role_setting, unnest(setconfig) setting
				WHERE starts_with(setting, 'search_path=')
					AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
					AND setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = session_user),
						(SELECT relowner FROM pg_class WHERE oid = $1))),
			'"$user", public',
			(SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = $1),
			(SELECT string_agg(DISTINCT pronamespace::regnamespace::text, ', ') FROM pg_proc WHERE oid IN (
				SELECT evtfoid FROM pg_event_trigger WHERE $1 = 0
				UNION SELECT refobjid FROM pg_depend JOIN pg_index ON classid = 'pg_class'::regclass AND objid = indexrelid
				WHERE refclassid = 'pg_proc'::regclass AND indrelid IN `+PartitionsSQL("$1::oid")+`))), true)`, table).Scan(&path)
	if err != nil {
		return fmt.Errorf("set search_path: %w", err)
	}
	return nil
}

// RestoringPath returns a query that is planned under the present search_path, and then produces its rows under
// Headgate's own, so that values are printed as usual.
func RestoringPath(query string) string {
	return `SELECT * FROM (` + query + `) planned
		WHERE (SELECT pg_catalog.set_config('search_path', 'pg_catalog', true)) IS NOT NULL`
}

// ExecDDL runs one statement that can fire event triggers.
func ExecDDL(ctx context.Context, tx pgx.Tx, statement string) error {
	if err := UseApplicationPath(ctx, tx, 0); err != nil {
		return err
	}
	// A row filter is the user's text, and the extended protocol takes only one statement.
	if _, err := tx.Conn().PgConn().ExecParams(ctx, statement, nil, nil, nil, nil).Close(); err != nil {
		return fmt.Errorf("run DDL: %w", err)
	}
	if _, err := tx.Exec(ctx, "SET LOCAL search_path = pg_catalog"); err != nil {
		return fmt.Errorf("restore search_path: %w", err)
	}
	return nil
}
