package controlplane

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Page selects a page of a list.
type Page struct {
	// After is the cursor that came with the page before, or empty for the first page.
	After string
	Limit int32
}

// plainText matches every name and cursor that Headgate gives out.
var plainText = regexp.MustCompile(`^[A-Za-z0-9._-]{0,249}$`)

var errCursor = field.Invalid("after", "use the value of next from the page before")

// fetchPage returns a page of rows and the cursor of the next page, which is "" if there is none.
// It asks for one row more than the page holds, to learn whether another page follows.
func fetchPage[Row any](
	page Page, fetch func(after string, limit int32) ([]Row, error), cursorOf func(Row) string,
) ([]Row, string, error) {
	if !plainText.MatchString(page.After) {
		return nil, "", errCursor
	}
	rows, err := fetch(page.After, page.Limit+1)
	if _, isRefusal := errors.AsType[field.Errors](err); isRefusal {
		return nil, "", err
	}
	if err != nil {
		return nil, "", fmt.Errorf("read page: %w", err)
	}
	if len(rows) <= int(page.Limit) {
		return rows, "", nil
	}
	return rows[:page.Limit], cursorOf(rows[page.Limit-1]), nil
}

// convertAll converts each row. The result is never nil, so that an empty list is [] in JSON.
func convertAll[From, To any](rows []From, convert func(From) To) []To {
	converted := make([]To, len(rows))
	for i, row := range rows {
		converted[i] = convert(row)
	}
	return converted
}

// utc converts an optional time to UTC.
func utc(t *time.Time) *time.Time {
	if t == nil {
		return nil
	}
	return new(t.UTC())
}
