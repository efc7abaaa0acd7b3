package harness

import (
	"fmt"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
)

const TwoTables = SimpleTable + `; CREATE TABLE d (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1); INSERT INTO d VALUES (1)`

func WithFormat(options connectors.FormatOptions) func(*connectors.Spec) {
	return func(spec *connectors.Spec) { spec.Format = options }
}

const PartitionedByTen = `CREATE TABLE @ (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); CREATE SCHEMA @_parts;
	CREATE TABLE @_parts.p0 PARTITION OF @ FOR VALUES FROM (0) TO (10); CREATE TABLE @_parts.p1 PARTITION OF @ FOR VALUES FROM (10) TO (20);
	CREATE TABLE @_parts.p2 PARTITION OF @ FOR VALUES FROM (20) TO (30); INSERT INTO @ VALUES (1, 1), (11, 1), (21, 1);`

func InEverySchema(count int, sql string) (all string) {
	for i := range count {
		all += strings.ReplaceAll(sql, "@", fmt.Sprint("s", i)) + ";"
	}
	return all
}

const UsersTable = `CREATE TABLE users (id int PRIMARY KEY, ssn text, note text); INSERT INTO users VALUES (1, 'secret-1', 'a')`

func Excluding(table string, columns ...string) connectors.TableEntry {
	return connectors.TableEntry{Name: table, Choice: connectors.Choice{Exclude: columns}}
}

const OutboxTable = `CREATE TABLE outbox (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), aggregatetype text, aggregateid int NOT NULL, payload jsonb DEFAULT '{}');`
