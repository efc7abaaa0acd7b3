package replication

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

// keyColumn is what it takes to compare a key column just as ORDER BY does. Its operators are named
// with their schema: by bare name, a type such as citext would be compared as text.
type keyColumn struct {
	name, baseType, collation, operatorSchema string
}

func (s *Snapshot) keyColumns(ctx context.Context, table uint32, key []string) ([]keyColumn, error) {
	rows, _ := s.conn.Query(ctx, `
		WITH RECURSIVE key AS (
			SELECT k.n, a.attname, a.attcollation, a.atttypid AS type
			FROM unnest($2::name[]) WITH ORDINALITY k(name, n)
			JOIN pg_attribute a ON a.attrelid = $1 AND a.attname = k.name
			UNION ALL
			SELECT n, attname, attcollation, typbasetype
			FROM key JOIN pg_type t ON t.oid = key.type WHERE typtype = 'd'
		)
		SELECT attname, format_type(type, -1), attcollation::text, coalesce((
			SELECT o.opcnamespace::regnamespace::text FROM pg_opclass o JOIN pg_am m ON m.oid = o.opcmethod
			WHERE m.amname = 'btree' AND o.opcdefault AND o.opcintype = type), 'pg_catalog')
		FROM key JOIN pg_type t ON t.oid = key.type WHERE typtype <> 'd' ORDER BY n`, table, key)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (k keyColumn, err error) {
		err = row.Scan(&k.name, &k.baseType, &k.collation, &k.operatorSchema)
		return k, err
	})
}

// compareKey returns the condition that a row's key sorts on one side of the key in the parameters
// after the first skip. operator is > or <, and orEqual is = or empty.
func compareKey(key []keyColumn, skip int, operator, orEqual string) string {
	// Only a comparison of rows lets the index seek on more than its first column. It takes one operator for all the
	// columns, so a key whose operators are in several schemas is compared column by column.
	if !slices.ContainsFunc(key, func(k keyColumn) bool { return k.operatorSchema != key[0].operatorSchema }) {
		columns := join(key, func(k keyColumn) string { return connectors.QuoteIdentifier(k.name) + "::" + k.baseType })
		parameter := skip
		parameters := join(key, func(k keyColumn) string {
			parameter++
			return fmt.Sprintf("$%d::%s", parameter, k.baseType)
		})
		return fmt.Sprintf("(%s) OPERATOR(%s.%s) (%s)", columns, key[0].operatorSchema, operator+orEqual, parameters)
	}
	var condition string
	for i, k := range slices.Backward(key) {
		compare := func(operator string) string {
			return fmt.Sprintf("%s::%s OPERATOR(%s.%s) $%d::%[2]s",
				connectors.QuoteIdentifier(k.name), k.baseType, k.operatorSchema, operator, skip+i+1)
		}
		if condition == "" {
			condition = compare(operator + orEqual)
		} else {
			condition = fmt.Sprintf("%s AND (%s OR %s)", compare(operator+"="), compare(operator), condition)
		}
	}
	return condition
}
