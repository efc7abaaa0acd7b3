package controlplane

import (
	"github.com/headgate-cdc/headgate/internal/field"
	"github.com/headgate-cdc/headgate/tenants"
)

// Range selects a page of a list that is ordered by name.
type Range struct {
	After string // empty for the first page
	Limit int32
}

// fetchPage asks for one row more than the page holds, to learn whether another page follows.
// It returns the next page's After, or "".
func fetchPage[T any](r Range, fetch func(after string, limit int32) ([]T, error), name func(T) string) ([]T, string, error) {
	if r.After != "" && tenants.CheckName(r.After) != nil {
		return nil, "", field.Invalid("after", "use the value of next from the page before")
	}
	rows, err := fetch(r.After, r.Limit+1)
	if err != nil || len(rows) <= int(r.Limit) {
		return rows, "", err
	}
	return rows[:r.Limit], name(rows[r.Limit-1]), nil
}
