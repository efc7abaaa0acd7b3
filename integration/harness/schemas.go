package harness

import (
	"fmt"
	"strings"
)

// SimpleTable is the table t, which most tests capture.
const SimpleTable = `CREATE TABLE t (id int PRIMARY KEY, v text)`

// TwoTables is SimpleTable and a table d like it, with one row in each.
const TwoTables = SimpleTable + `; CREATE TABLE d (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1);
	INSERT INTO d VALUES (1)`

// UsersTable has one row, with a column to hide.
const UsersTable = `CREATE TABLE users (id int PRIMARY KEY, ssn text, note text);
	INSERT INTO users VALUES (1, 'secret-1', 'a')`

// OutboxTable is the table of the outbox pattern.
const OutboxTable = `CREATE TABLE outbox (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), aggregatetype text,
	aggregateid int NOT NULL, payload jsonb DEFAULT '{}');`

// PartitionedByTen is a table with three partitions and a row in each. ForEach puts its name in place of @.
const PartitionedByTen = `CREATE TABLE @ (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); CREATE SCHEMA @_parts;
	CREATE TABLE @_parts.p0 PARTITION OF @ FOR VALUES FROM (0) TO (10);
	CREATE TABLE @_parts.p1 PARTITION OF @ FOR VALUES FROM (10) TO (20);
	CREATE TABLE @_parts.p2 PARTITION OF @ FOR VALUES FROM (20) TO (30); INSERT INTO @ VALUES (1, 1), (11, 1), (21, 1);`

// ForEach repeats sql for each name, with that name in place of @.
func ForEach(sql string, names ...string) (all string) {
	for _, name := range names {
		all += strings.ReplaceAll(sql, "@", name)
	}
	return all
}

// InEverySchema repeats sql count times, with s0, s1 and so on in place of @.
func InEverySchema(count int, sql string) (all string) {
	for i := range count {
		all += strings.ReplaceAll(sql, "@", fmt.Sprint("s", i)) + ";"
	}
	return all
}

// Million is the usual number of rows of a large table.
const Million = 1_000_000
