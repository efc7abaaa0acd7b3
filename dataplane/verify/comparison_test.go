package verify

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

// compare takes the table's rows and the topic's as "key=JSON". A record of "key=" is a delete, and one that begins
// with ">" is from after the point.
func compare(t *testing.T, retention Retention, expired bool, rows, records []string) (found []string) {
	t.Helper()
	columns := &Columns{}
	columns.Add("n", 1, "")
	columns.Add("flag", 2, "false")
	columns.Formerly("count", 1)
	columns.Formerly("dropped", 3)
	point := Point{Precedes: func(id []byte, _ string) bool { return string(id) == "150:0:0:0" }}
	c := &Comparison{Point: point, Columns: columns, Keyed: true, Retention: retention}
	defer c.Close()
	for _, row := range rows {
		key, after, _ := strings.Cut(row, "=")
		if err := c.AddRow([]byte(key), []byte(after), event.Row{{Form: event.Scalar, Text: []byte(after)}}); err != nil {
			t.Fatal(err)
		}
	}
	for i, record := range records {
		record, later := strings.CutPrefix(record, ">")
		key, after, _ := strings.Cut(record, "=")
		r := Record{Offset: int64(i), Key: []byte(key), ID: []byte("50:0:0:0")}
		if later {
			r.ID = []byte("150:0:0:0")
		}
		if after != "" {
			r.Value = []byte(`{"after":` + after + `,"op":"u"}`)
		}
		if err := c.AddRecord(r); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := c.Differences(expired, func(d Difference) error {
		names := [...]string{Missing: "missing", Extra: "extra", Different: "different", Unjudged: "unjudged"}
		text := names[d.Fault] + " " + d.Key
		correction, retained, err := c.Correction(d)
		if retained && correction.Row != nil {
			text += fmt.Sprintf(" is %s", correction.Row[0].Text)
		}
		if retained && correction.Last.JSON != nil {
			text += fmt.Sprintf(" was %s", correction.Last.JSON)
		}
		found = append(found, text)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	slices.Sort(found)
	return found
}

func TestOlderRecordsAreReadAsTheTableIsNow(t *testing.T) {
	rows := []string{
		`a={"n":1,"flag":false}`, `b={"n":1,"flag":true}`, `c={"n":1,"flag":false}`, `d={"n":null,"flag":null}`,
	}
	records := []string{`a={"count":1,"dropped":5}`, `b={"n":1}`, `c={"n":1,"hidden":5}`, `d={"flag":null}`}
	got := compare(t, Retention{}, false, rows, records)
	if want := []string{"different b", "different c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCorrectionsComeFromTheRetainedRowsOfKeysThatHaveNotChangedSince(t *testing.T) {
	rows := []string{`a={"n":2}`, `b={"n":2}`, `c={"n":2}`}
	records := []string{
		`a={"n":0}`, `a={"n":1}`, `b={"n":1}`, `>b={"n":3}`, `d={"n":1}`, `e={"n":1}`, `e=`, `f={"n":1}`, `>f=`,
	}
	var onlyA KeySet
	onlyA.Add([]byte("a"))
	for _, c := range []struct {
		retention Retention
		expired   bool
		want      []string
	}{
		{
			Retention{Bytes: 1 << 20},
			false,
			[]string{`different a is {"n":2} was {"n":1}`, `extra d was {"n":1}`, `missing c is {"n":2}`},
		},
		{
			Retention{Keys: &onlyA, Bytes: 1 << 20},
			true,
			[]string{`different a is {"n":2} was {"n":1}`, `extra d`, `unjudged c`},
		},
		{Retention{Bytes: 1}, false, []string{`different a`, `extra d`, `missing c`}},
	} {
		if got := compare(t, c.retention, c.expired, rows, records); !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
