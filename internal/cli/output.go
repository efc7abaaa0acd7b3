package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/tenants"
)

// printer writes for people. What a tenant or its database has had a say in cannot move the cursor.
type printer struct {
	io.Writer
	terminal, colored bool
}

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func newPrinter(w io.Writer) printer {
	return printer{w, isTerminal(w), isTerminal(w) && os.Getenv("NO_COLOR") == ""}
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\t' {
			return ' '
		}
		if r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func (p printer) printf(format string, args ...any) {
	fmt.Fprint(p, printable(fmt.Sprintf(format, args...)))
}

// tone is an ANSI color.
type tone int

const (
	plain  tone = 39
	bad    tone = 31
	good   tone = 32
	wary   tone = 33
	active tone = 36
)

var tones = map[string]tone{
	"streaming": good, "active": good, "equal": good, "live": good, "✓": good, "+": good,
	"provisioning": active, "snapshotting": active, "checking": active, "running": active, "repaired": active, "~": active,
	"paused": wary, "throttled": wary, "retrying": wary, "suspended": wary, "deleting": wary, "inconclusive": wary, "!": wary,
	"blocked": bad, "needs-copy": bad, "different": bad, "silent": bad, "✗": bad, "-": bad,
}

// tint colors a state or a mark. It adds as much to any other text, so that columns stay aligned.
func (p printer) tint(word string) string {
	if !p.colored {
		return word
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[%dm", cmp.Or(tones[word], plain), word, plain)
}

// marked writes a line that begins with a mark.
func (p printer) marked(mark, format string, args ...any) {
	fmt.Fprint(p, p.tint(mark), " ")
	p.printf(format+"\n", args...)
}

// table tints the column called STATE.
func (p printer) table(rows ...[]string) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = strings.ReplaceAll(printable(cell), "\n", " "); rows[0][i] == "STATE" {
				cells[i] = p.tint(cells[i])
			}
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush()
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(p, strings.TrimRight(line, " \n"))
	}
}

// facts writes names and values in turn, but for the values that are empty.
func (p printer) facts(pairs ...string) {
	var rows [][]string
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			rows = append(rows, pair)
		}
	}
	p.table(rows...)
}

func (p printer) checks(checks connectors.Checks) {
	for _, check := range checks {
		p.marked(map[connectors.Verdict]string{connectors.Pass: "✓", connectors.Warn: "!", connectors.Fail: "✗"}[check.Status], "%s", check.Message)
		if check.Fix != "" {
			p.printf("    %s\n", check.Fix)
		}
	}
}

// show writes a value in the format that was asked for, unless err is set.
func show[T any](s *session, value T, err error, forPeople func()) error {
	switch {
	case err != nil:
		return err
	case s.format == "yaml":
		return document.WriteYAML(s.out, value)
	case s.format == "json":
		encoder := json.NewEncoder(s.out)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	forPeople()
	return nil
}

// done is show for a change, of which people need only a line.
func done[T any](s *session, value T, err error, format string, args ...any) error {
	return show(s, value, err, func() { s.out.marked("✓", format, args...) })
}

// listing says how a list looks for people. Its header is separated by commas.
type listing[T any] struct {
	header, empty string
	row           func(T) []string
}

func (l listing[T]) print(s *session, items []T) {
	if len(items) == 0 {
		s.errOut.printf("%s\n", l.empty)
		return
	}
	rows := [][]string{strings.Split(l.header, ",")}
	for _, item := range items {
		rows = append(rows, l.row(item))
	}
	s.out.table(rows...)
}

// in returns a function that takes a call's results and shows them.
func (l listing[T]) in(s *session) func([]T, error) error {
	return func(items []T, err error) error { return show(s, items, err, func() { l.print(s, items) }) }
}

func count[N int | int32 | int64](n N) string { return humanize.Comma(int64(n)) }

func ago(t *time.Time) string {
	if t == nil || t.IsZero() {
		return ""
	}
	return humanize.Time(*t)
}

func outOf(used, limit tenants.Size) string {
	return fmt.Sprintf("%s of %s (%d%%)", used, limit, tenants.Storage{Limit: limit, Stored: used}.Percent())
}
