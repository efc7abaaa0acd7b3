package replication

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
)

// keysPerStatement bounds the partitions that one look-up locks, where a table has too many to lock them all.
const keysPerStatement = 16

// LookUp passes to found the rows that have these keys, each with the index of its key and the transaction that wrote it, in that order.
// That transaction is 0 if the role may read only some of the table's columns.
func (c *TableView) LookUp(ctx context.Context, keys [][]string, needs func(column int) bool, found func(key int, writer uint32, row event.Row) error) error {
	if len(c.key) == 0 {
		return nil
	}
	step := len(keys)
	if c.isSplit() {
		step = keysPerStatement
	}
	values, row := c.snapshot.valueReader(), make(event.Row, len(c.shape.types))
	for first := 0; first < len(keys); first += step {
		some := keys[first:min(first+step, len(keys))]
		query, err := c.lookUpQuery(ctx, some, needs)
		if err != nil {
			return err
		}
		err = c.scan(ctx, query, func(texts [][]byte) error {
			if len(texts) < 2 {
				return errMalformed
			}
			key, err := strconv.Atoi(string(texts[0]))
			writer, _ := strconv.ParseUint(string(texts[1]), 10, 32)
			if err != nil || key < 0 || key >= len(some) || c.decode(&values, texts[2:], row) != nil {
				return errMalformed
			}
			return found(first+key, uint32(writer), row)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *TableView) lookUpQuery(ctx context.Context, keys [][]string, needs func(column int) bool) (statement, error) {
	relation, _, err := c.whole.From(ctx, c.snapshot.conn)
	if err != nil {
		return statement{}, err
	}
	wanted, err := json.Marshal(keys)
	query := statement{parameters: [][]byte{wanted}, part: c.whole}
	condition := c.keyEquals(func(i int) string { return fmt.Sprintf("(k.key->>%d)", i) })
	if c.isSplit() {
		// The planner passes over the other partitions only if it is shown the keys themselves.
		var anyOf []string
		for _, key := range keys {
			anyOf = append(anyOf, c.keyEquals(func(i int) string {
				query.parameters = append(query.parameters, []byte(key[i]))
				return fmt.Sprint("$", len(query.parameters))
			}))
		}
		condition += " AND (" + strings.Join(anyOf, " OR ") + ")"
	}
	query.sql = fmt.Sprintf("SELECT k.n - 1, r.* FROM json_array_elements($1::json) WITH ORDINALITY k(key, n), LATERAL (SELECT %s, %s FROM %s t WHERE %s LIMIT 1) r",
		c.writer, c.selectList(needs, "t."), relation, condition)
	return query, err
}

// keyEquals returns the condition that the row t has a key, of which value gives each column as SQL.
func (c *TableView) keyEquals(value func(column int) string) string {
	conditions := make([]string, len(c.key))
	for i, k := range c.key {
		conditions[i] = fmt.Sprintf("t.%s::%s OPERATOR(%s.=) %s::%[2]s", connectors.QuoteIdentifier(k.name), k.baseType, k.operatorSchema, value(i))
	}
	return strings.Join(conditions, " AND ")
}
