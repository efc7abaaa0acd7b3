package pgdb

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
)

// maxLocks is how many locks one of Headgate's statements should take. A query locks every partition that
// it may read and each of their indexes, and by default the whole server has room for about 7,000 locks.
const maxLocks = 500

// PartitionsSQL is a subquery for the OIDs of a table and of all partitions below it.
// Unlike pg_partition_tree, it locks none.
func PartitionsSQL(table string) string {
	return `(WITH RECURSIVE tree(oid) AS (SELECT ` + table + ` UNION ALL SELECT inhrelid FROM tree
		JOIN pg_class parent ON parent.oid = tree.oid AND parent.relkind = 'p' JOIN pg_inherits ON inhparent = tree.oid)
			SELECT oid FROM tree)`
}

// Part is as much of a table as one statement reads: all of it, or one of its partitions.
type Part struct {
	OID uint32
	// Leaves are the tables that hold its rows.
	Leaves []uint32

	// relation names the part for a FROM clause.
	relation string
	// indirect says that the role may not read the partition by its own name, so that relation is the whole table.
	indirect bool
	// ownName is empty unless relation names a partition.
	ownName string
}

// Renamed reports whether the name by which the part is read is no longer its own.
// Locking a table does not keep its partitions from being renamed.
func (p Part) Renamed(ctx context.Context, q Querier) (renamed bool, err error) {
	if p.ownName != "" {
		err = q.QueryRow(ctx, `SELECT to_regclass($1)::oid IS DISTINCT FROM $2`, p.ownName, p.OID).Scan(&renamed)
	}
	return renamed, explainStep("check partition name", err)
}

// From returns the part's rows as SQL: a relation for a FROM clause, and a condition.
func (p Part) From(ctx context.Context, q Querier) (relation, condition string, err error) {
	if !p.indirect {
		return p.relation, "true", nil
	}
	err = q.QueryRow(ctx, `SELECT coalesce(pg_get_partition_constraintdef($1), 'true')`, p.OID).Scan(&condition)
	if err != nil {
		return "", "", fmt.Errorf("read partition bounds: %w", err)
	}
	return p.relation, condition, nil
}

// partitionNode is a table or a partition, with the partitions directly below it.
type partitionNode struct {
	oid, parent                   uint32
	name, relation                string
	partitioned, hashed, readable bool
	indexes                       int
	children                      []*partitionNode
}

// partitionsQuery gives the fields of a partitionNode for the table $1 and for each of its partitions.
var partitionsQuery = `
		SELECT c.oid, coalesce(i.inhparent, 0), c.relname,
			CASE c.relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || c.oid::regclass::text,
			c.relkind = 'p', EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = c.oid AND partstrat = 'h'),
			coalesce(has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(c.relnamespace, 'USAGE')
				AND NOT row_security_active(c.oid), false),
			(SELECT count(*) FROM pg_index WHERE indrelid = c.oid)
		FROM pg_class c LEFT JOIN pg_inherits i ON i.inhrelid = c.oid AND c.oid <> $1
		WHERE c.oid = ANY(ARRAY` + PartitionsSQL("$1::oid") + `) AND i.inhdetachpending IS NOT true`

// ReadParts returns a table as one part, and as parts of which none needs more than maxLocks, in
// the order of their OIDs. For most tables the two are the same. It takes no lock.
// It returns pgx.ErrNoRows if there is no such table.
func ReadParts(ctx context.Context, q Querier, table uint32) (whole Part, parts []Part, err error) {
	rows, _ := q.Query(ctx, partitionsQuery, table)
	nodes, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*partitionNode, error) {
		n := &partitionNode{}
		err := row.Scan(&n.oid, &n.parent, &n.name, &n.relation, &n.partitioned, &n.hashed, &n.readable, &n.indexes)
		return n, err
	})
	if err != nil {
		return Part{}, nil, fmt.Errorf("read partitions: %w", err)
	}
	return divide(table, nodes)
}

// divide does the work of ReadParts, given the nodes without their children.
func divide(table uint32, nodes []*partitionNode) (whole Part, parts []Part, err error) {
	byOID := map[uint32]*partitionNode{}
	for _, n := range nodes {
		byOID[n.oid] = n
	}
	root := byOID[table]
	if root == nil {
		return Part{}, nil, pgx.ErrNoRows
	}
	locks := 0
	for _, n := range byOID {
		locks += 1 + n.indexes
		parent := byOID[n.parent]
		if parent != nil && n != root {
			parent.children = append(parent.children, n)
		}
	}
	whole = root.part(root)
	if locks <= maxLocks {
		return whole, []Part{whole}, nil
	}
	parts = root.split(root)
	slices.SortFunc(parts, func(a, b Part) int { return cmp.Compare(a.OID, b.OID) })
	return whole, parts, nil
}

// split returns a node's leaves as parts. It keeps hash partitions together unless each can be read by
// its own name, because no condition makes the server read only one of them.
func (n *partitionNode) split(root *partitionNode) (parts []Part) {
	isUnreadable := func(child *partitionNode) bool { return !child.readable }
	inseparable := n.hashed && slices.ContainsFunc(n.children, isUnreadable)
	if !n.partitioned || inseparable {
		return []Part{n.part(root)}
	}
	for _, child := range n.children {
		parts = append(parts, child.split(root)...)
	}
	return parts
}

func (n *partitionNode) part(root *partitionNode) Part {
	part := Part{OID: n.oid, Leaves: n.leaves(), relation: root.relation, indirect: n != root && !n.readable}
	if n != root && n.readable {
		// The alias is for a snapshot's condition, which may name the table.
		part.relation = fmt.Sprintf("%s AS %s", n.relation, connectors.QuoteIdentifier(root.name))
		part.ownName = strings.TrimPrefix(n.relation, "ONLY ")
	}
	return part
}

func (n *partitionNode) leaves() (oids []uint32) {
	if !n.partitioned {
		return []uint32{n.oid}
	}
	for _, child := range n.children {
		oids = append(oids, child.leaves()...)
	}
	return oids
}
