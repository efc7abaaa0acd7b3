package replication

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// Read passes each selected row to emit.
func (v *TableView) Read(ctx context.Context, selection source.Selection, emit func(*event.Change) error) error {
	v.order = ""
	v.partOf = map[string]uint32{}
	needsOrder := selection.After != nil || selection.Limit > 0 || selection.KeyOrder
	prefersOrder := needsOrder || !v.scattered
	if v.IsOrdered() && !selection.AnyOrder && prefersOrder {
		v.order = v.keyOrder()
	}
	for _, part := range v.partsWithin(selection) {
		rows, err := v.readPart(ctx, part, selection, emit)
		if code := pgdb.Code(err); selection.Where != "" && isConditionFault(code) {
			const advice = "(SQLSTATE %.5s). Try the condition in a SELECT, with functions named by their schema."
			return &source.ConditionError{Advice: fmt.Sprintf(advice, code), Cause: err}
		}
		if err != nil {
			return err
		}
		if selection.Limit > 0 {
			if rows >= selection.Limit {
				return nil
			}
			selection.Limit -= rows
		}
	}
	return nil
}

// isConditionFault reports whether an SQLSTATE is to be blamed on the user's condition. It is false for the errors
// that can befall any statement. A standby's conflict with recovery is among those, as a transaction rollback.
func isConditionFault(code string) bool {
	switch {
	case code == "", code == pgerrcode.LockNotAvailable, code == pgerrcode.IdleInTransactionSessionTimeout,
		pgerrcode.IsConnectionException(code), pgerrcode.IsInvalidAuthorizationSpecification(code),
		pgerrcode.IsTransactionRollback(code), pgerrcode.IsOperatorIntervention(code),
		pgerrcode.IsInsufficientResources(code), pgerrcode.IsSystemError(code):
		return false
	default:
		return true
	}
}

// readPart returns how many rows it has read.
func (v *TableView) readPart(
	ctx context.Context, part pgdb.Part, selection source.Selection, emit func(*event.Change) error,
) (rows int, err error) {
	query, err := v.query(ctx, part, selection)
	if err != nil {
		return 0, err
	}
	v.reading = part.OID
	change := v.NewChange(event.Read)
	change.After = make(event.Row, len(v.shape.types))
	values := v.snapshot.valueReader()
	tracksParts := v.order != "" && v.isSplit()
	var key []byte
	err = v.scan(ctx, query, func(row [][]byte) error {
		if err := v.decode(&values, row, change.After); err != nil {
			return err
		}
		rows++
		if tracksParts {
			key = v.appendKey(key[:0], func(column int) []byte { return row[column] })
			if selection.Limit > 0 {
				v.partOf[string(key)] = part.OID
			}
		}
		return emit(change)
	})
	if key != nil {
		v.partOf[string(key)] = part.OID
	}
	return rows, err
}

// query returns the statement for what is selected of a part.
func (v *TableView) query(ctx context.Context, part pgdb.Part, s source.Selection) (statement, error) {
	relation, within, err := part.From(ctx, v.snapshot.conn)
	if err != nil {
		return statement{}, explainLock(err)
	}
	query := statement{part: part}
	var conditions []string
	for _, condition := range []string{within, v.rowFilter, s.Where} {
		if condition != "" {
			conditions = append(conditions, "("+condition+")")
		}
	}
	bound := func(cursor *source.Cursor, operator, orEqual string) {
		if cursor == nil {
			return
		}
		if oid, key := v.parseCursor(cursor); oid == part.OID {
			conditions = append(conditions, compareKey(v.key, len(query.parameters), operator, orEqual))
			for _, value := range key {
				query.parameters = append(query.parameters, []byte(value))
			}
		}
	}
	bound(s.After, ">", "")
	bound(s.UpTo, "<", "=")
	where := strings.Join(conditions, " AND ")
	query.sql = fmt.Sprintf("SELECT %s FROM %s WHERE %s", v.selectList(s.Needs, ""), relation, where)
	if v.order != "" {
		query.sql += " ORDER BY " + join(v.key, func(k keyColumn) string { return connectors.QuoteIdentifier(k.name) })
	}
	if s.Limit > 0 {
		query.sql += fmt.Sprint(" LIMIT ", s.Limit)
	}
	return query, nil
}

// selectList selects NULL in place of each column that is not needed.
func (v *TableView) selectList(needs func(column int) bool, alias string) string {
	names := make([]string, len(v.shape.table.Columns))
	for i, column := range v.shape.table.Columns {
		names[i] = "NULL"
		if needs(i) {
			names[i] = alias + connectors.QuoteIdentifier(column.Name)
		}
	}
	return strings.Join(names, ", ")
}

func (s *Snapshot) valueReader() valueReader {
	return newValueReader(s.reader.MaxRecordBytes, s.conn.PgConn())
}

func (v *TableView) decode(values *valueReader, texts [][]byte, row event.Row) error {
	if len(texts) != len(row) {
		return errMalformed
	}
	values.reset()
	for i, text := range texts {
		if text == nil {
			row[i] = event.Value{Form: event.Null}
		} else if err := values.readColumn(&row[i], v.shape.types[i], text); err != nil {
			return err
		}
	}
	return nil
}
