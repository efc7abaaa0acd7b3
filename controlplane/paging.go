package controlplane

import (
	"regexp"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Range selects a page of a list.
type Range struct {
	After string // empty for the first page
	Limit int32
}

// plainText holds for every name and cursor.
var plainText = regexp.MustCompile(`^[A-Za-z0-9._-]{0,249}$`)

var errCursor = field.Invalid("after", "use the value of next from the page before")

// fetchPage asks for one row more than the page holds, to learn whether another page follows.
// It returns the next page's After, or "".
func fetchPage[T any](r Range, fetch func(after string, limit int32) ([]T, error), name func(T) string) ([]T, string, error) {
	if !plainText.MatchString(r.After) {
		return nil, "", errCursor
	}
	rows, err := fetch(r.After, r.Limit+1)
	if err != nil || len(rows) <= int(r.Limit) {
		return rows, "", err
	}
	return rows[:r.Limit], name(rows[r.Limit-1]), nil
}

// each returns what show makes of each row. The result is never nil.
func each[Row, Shown any](rows []Row, show func(Row) Shown) []Shown {
	shown := make([]Shown, len(rows))
	for i, row := range rows {
		shown[i] = show(row)
	}
	return shown
}
