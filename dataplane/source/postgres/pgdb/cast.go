package pgdb

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"
)

// castKey is a text, and the casts that it goes through as SQL.
type castKey struct{ text, casts string }

// Cast returns the server's text for a literal that is cast to each of some types in turn, which are named in SQL.
// It returns nil if the server refuses that, as it does a number that is out of range. Results are cached.
func (d *DB) Cast(ctx context.Context, text string, types []string) ([]byte, error) {
	key := castKey{text, strings.Join(types, "::")}
	if known, ok := d.casts.Load(key); ok {
		return known.([]byte), nil
	}
	var result []byte
	// format uses the type's output function, as the stream does. A cast to text does not.
	err := d.pool.QueryRow(ctx, `SELECT format('%s', $1::text::`+key.casts+`)`, pgx.QueryExecModeExec, text).Scan(&result)
	if err != nil && !isInvalidSQL(err) {
		return nil, explainStep("cast literal", err)
	}
	d.casts.Store(key, result)
	return result, nil
}
