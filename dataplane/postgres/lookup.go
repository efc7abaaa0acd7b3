package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
)

// LookUp passes to found the rows that have these keys, each with the index of its key and the transaction that wrote it, in that order.
func (c *TableCopy) LookUp(ctx context.Context, keys [][]string, needs func(column int) bool, found func(key int, writer uint32, row event.Row) error) error {
	if len(c.key) == 0 {
		return nil
	}
	var conditions []string
	for i, k := range c.key {
		conditions = append(conditions, fmt.Sprintf("t.%s::%s OPERATOR(%s.=) (k.key->>%d)::%[2]s", connectors.QuoteIdentifier(k.name), k.baseType, k.operatorSchema, i))
	}
	wanted, err := json.Marshal(keys)
	if err != nil {
		return err
	}
	sql := fmt.Sprintf("SELECT k.n - 1, r.* FROM json_array_elements($1::json) WITH ORDINALITY k(key, n), LATERAL (SELECT t.xmin, %s FROM %s t WHERE %s LIMIT 1) r",
		c.selectList(needs, "t."), c.relation, strings.Join(conditions, " AND "))
	values, row := c.snapshot.valueReader(), make(event.Row, len(c.shape.types))
	return c.scan(ctx, sql, [][]byte{wanted}, func(texts [][]byte) error {
		if len(texts) < 2 {
			return errMalformed
		}
		key, err := strconv.Atoi(string(texts[0]))
		writer, _ := strconv.ParseUint(string(texts[1]), 10, 32)
		if err != nil || key < 0 || key >= len(keys) || c.decode(&values, texts[2:], row) != nil {
			return errMalformed
		}
		return found(key, uint32(writer), row)
	})
}
