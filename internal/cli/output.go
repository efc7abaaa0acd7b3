package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// printer writes text for people. Except in Write, it replaces control characters, so that a name or a value from
// a tenant's database cannot take over the terminal.
type printer struct {
	to                io.Writer
	terminal, colored bool
}

func newPrinter(w io.Writer) printer {
	terminal := isTerminal(w)
	return printer{to: w, terminal: terminal, colored: terminal && os.Getenv("NO_COLOR") == ""}
}

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Write passes data on unchanged.
func (p printer) Write(data []byte) (int, error) { return p.to.Write(data) }

// printable replaces the characters that could move the cursor or reorder the text, other than newlines.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n':
			return r
		case r == '\t':
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		default:
			return r
		}
	}, text)
}

func printableLine(text string) string { return strings.ReplaceAll(printable(text), "\n", " ") }

func (p printer) printf(format string, args ...any) {
	fmt.Fprint(p, printable(fmt.Sprintf(format, args...)))
}

// color is an ANSI code.
type color int

const (
	red          color = 31
	green        color = 32
	yellow       color = 33
	cyan         color = 36
	defaultColor color = 39
)

// colors gives the color of each state and mark.
var colors = map[string]color{
	"streaming": green, "active": green, "equal": green, "live": green, "✓": green, "+": green,
	"provisioning": cyan, "snapshotting": cyan, "checking": cyan, "running": cyan, "repaired": cyan, "~": cyan,
	"paused": yellow, "throttled": yellow, "retrying": yellow, "suspended": yellow, "deleting": yellow,
	"inconclusive": yellow, "!": yellow,
	"blocked": red, "needs-copy": red, "different": red, "silent": red, "✗": red, "-": red,
}

// colorize colors a state or a mark. Any other word gets codes of the same length, so that columns stay aligned.
func (p printer) colorize(word string) string {
	if !p.colored {
		return word
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[%dm", cmp.Or(colors[word], defaultColor), word, defaultColor)
}

// marked writes a line that begins with a mark, such as ✓.
func (p printer) marked(mark, format string, args ...any) {
	fmt.Fprint(p, p.colorize(mark), " ")
	p.printf(format+"\n", args...)
}

// headline writes a resource's name and state, and an empty line.
func (p printer) headline(name, state string) {
	fmt.Fprintf(p, "%s is %s\n\n", printable(name), p.colorize(printable(state)))
}

// table aligns rows, and colors the column whose header is STATE.
func (p printer) table(rows ...[]string) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printableLine(cell)
			if rows[0][i] == "STATE" {
				cells[i] = p.colorize(cells[i])
			}
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush()
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(p, strings.TrimRight(line, " \n"))
	}
}

// property is a labelled value.
type property struct{ label, value string }

// properties writes one aligned line for each property that has a value.
func (p printer) properties(all []property) {
	var rows [][]string
	for _, one := range all {
		if one.value != "" {
			rows = append(rows, []string{one.label, one.value})
		}
	}
	p.table(rows...)
}

var checkMarks = map[connectors.Verdict]string{connectors.Pass: "✓", connectors.Warn: "!", connectors.Fail: "✗"}

func (p printer) checks(checks connectors.Checks) {
	for _, check := range checks {
		p.marked(checkMarks[check.Status], "%s", check.Message)
		if check.Fix != "" {
			p.printf("    %s\n", check.Fix)
		}
	}
}

func count[N int | int32 | int64](n N) string { return humanize.Comma(int64(n)) }

// relativeTime returns a text like "3 minutes ago", or "" for no time.
func relativeTime(t *time.Time) string {
	if t == nil || t.IsZero() {
		return ""
	}
	return humanize.Time(*t)
}

func outOf(used, limit tenants.Size) string {
	return fmt.Sprintf("%s of %s (%d%%)", used, limit, tenants.Storage{Limit: limit, Stored: used}.Percent())
}
