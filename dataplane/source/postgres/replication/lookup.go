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

// LookUp calls found for each row that has one of the keys, with the index of its key and the id of the transaction
// that wrote it. That id is 0 if the role may read only some of the table's columns.
func (v *TableView) LookUp(
	ctx context.Context,
	keys [][]string,
	needs func(column int) bool,
	found func(key int, writer uint32, row event.Row) error,
) error {
	if len(v.key) == 0 {
		return nil
	}
	step := len(keys)
	if v.isSplit() {
		step = keysPerStatement
	}
	values := v.snapshot.valueReader()
	row := make(event.Row, len(v.shape.types))
	for first := 0; first < len(keys); first += step {
		some := keys[first:min(first+step, len(keys))]
		query, err := v.lookUpQuery(ctx, some, needs)
		if err != nil {
			return err
		}
		err = v.scan(ctx, query, func(texts [][]byte) error {
			if len(texts) < 2 {
				return errMalformed
			}
			key, err := strconv.Atoi(string(texts[0]))
			if err != nil || key < 0 || key >= len(some) {
				return errMalformed
			}
			if err := v.decode(&values, texts[2:], row); err != nil {
				return errMalformed
			}
			writer, _ := strconv.ParseUint(string(texts[1]), 10, 32)
			return found(first+key, uint32(writer), row)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *TableView) lookUpQuery(ctx context.Context, keys [][]string, needs func(column int) bool) (statement, error) {
	relation, _, err := v.whole.From(ctx, v.snapshot.conn)
	if err != nil {
		return statement{}, err
	}
	wanted, err := json.Marshal(keys)
	if err != nil {
		return statement{}, fmt.Errorf("encode keys: %w", err)
	}
	query := statement{parameters: [][]byte{wanted}, part: v.whole}
	condition := v.keyEquals(func(i int) string { return fmt.Sprintf("(k.key->>%d)", i) })
	if v.isSplit() {
		// The planner passes over the other partitions only if it is shown the keys themselves.
		var anyOf []string
		for _, key := range keys {
			anyOf = append(anyOf, v.keyEquals(func(i int) string {
				query.parameters = append(query.parameters, []byte(key[i]))
				return fmt.Sprint("$", len(query.parameters))
			}))
		}
		condition += " AND (" + strings.Join(anyOf, " OR ") + ")"
	}
	const lookUp = "SELECT k.n - 1, r.* FROM json_array_elements($1::json) WITH ORDINALITY k(key, n), " +
		"LATERAL (SELECT %s, %s FROM %s t WHERE %s LIMIT 1) r"
	query.sql = fmt.Sprintf(lookUp, v.writer, v.selectList(needs, "t."), relation, condition)
	return query, nil
}

// keyEquals returns the condition that the row t has a key, of which value gives each column as SQL.
func (v *TableView) keyEquals(value func(column int) string) string {
	conditions := make([]string, len(v.key))
	for i, k := range v.key {
		conditions[i] = fmt.Sprintf("t.%s::%s OPERATOR(%s.=) %s::%[2]s",
			connectors.QuoteIdentifier(k.name), k.baseType, k.operatorSchema, value(i))
	}
	return strings.Join(conditions, " AND ")
}
