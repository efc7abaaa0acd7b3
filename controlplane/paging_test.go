package controlplane

import (
	"errors"
	"slices"
	"testing"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

func TestPagesCoverAListOnceAndNoneIsEmpty(t *testing.T) {
	names := []string{"a", "b", "c", "d"}
	fetch := func(after string, limit int32) ([]string, error) {
		rest := names[slices.Index(names, after)+1:]
		return rest[:min(len(rest), int(limit))], nil
	}
	for limit := int32(1); limit <= 5; limit++ {
		var got []string
		page := Page{Limit: limit}
		for {
			rows, next, err := fetchPage(page, fetch, func(name string) string { return name })
			if err != nil || len(rows) == 0 || len(rows) > int(limit) {
				t.Fatalf("%+v gives %q, %v", page, rows, err)
			}
			got = append(got, rows...)
			if next == "" {
				break
			}
			page.After = next
		}
		if !slices.Equal(got, names) {
			t.Errorf("pages of %d give %q", limit, got)
		}
	}
}

func TestMalformedCursorOrIDNeverReachesTheDatabase(t *testing.T) {
	_, _, err := fetchPage(Page{After: "a\x00", Limit: 1}, func(string, int32) ([]string, error) {
		return nil, errors.New("the cursor was sent")
	}, nil)
	if _, isFault := errors.AsType[field.Errors](err); !isFault {
		t.Errorf("the cursor gives %v", err)
	}
	_, err = findByID("key", "a\x00", func() (string, error) { return "", errors.New("the id was sent") })
	if !NotFound.Is(err) {
		t.Errorf("the id gives %v", err)
	}
}
