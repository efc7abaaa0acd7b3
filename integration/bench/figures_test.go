package bench

import (
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

var rounds = flag.Int("rounds", 3, "how often a benchmark measures each figure")

// figures collects one value of each name in each round, and prints them when the benchmark ends.
type figures struct {
	names   []string
	values  map[string][]float64
	targets map[string]target
}

func newFigures(b *testing.B) *figures {
	f := &figures{values: map[string][]float64{}, targets: map[string]target{}}
	b.ReportMetric(0, "ns/op")
	b.Cleanup(func() { f.print(b.Name()) })
	return f
}

// target bounds a figure's median. The zero target is none.
type target struct{ least, most float64 }

func atLeast(least float64) target { return target{least, math.Inf(1)} }
func atMost(most float64) target   { return target{0, most} }

func (t target) judge(median float64) string {
	verdict := "MISSED"
	if t.least <= median && median <= t.most {
		verdict = "met"
	}
	switch {
	case t == target{}:
		return ""
	case t.least > 0:
		return fmt.Sprintf("at least %g: %s", t.least, verdict)
	default:
		return fmt.Sprintf("at most %g: %s", t.most, verdict)
	}
}

func (f *figures) add(name string, value float64) {
	if f.values[name] == nil {
		f.names = append(f.names, name)
	}
	f.values[name] = append(f.values[name], value)
}

func (f *figures) addAgainst(name string, value float64, t target) {
	f.add(name, value)
	f.targets[name] = t
}

// compare adds the ratio of two figures within each round, if both were measured.
func (f *figures) compare(name, numerator, denominator string, t target) {
	for round := range min(len(f.values[numerator]), len(f.values[denominator])) {
		f.addAgainst(name, f.values[numerator][round]/f.values[denominator][round], t)
	}
}

func (f *figures) print(title string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\n%s\tmedian\trange\ttarget\n", title)
	for _, name := range f.names {
		sorted := slices.Sorted(slices.Values(f.values[name]))
		median := (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
		fmt.Fprintf(table, "  %s\t%s\t%s to %s\t%s\n", name, rounded(median), rounded(sorted[0]),
			rounded(sorted[len(sorted)-1]), f.targets[name].judge(median))
	}
	_ = table.Flush()
}

func rounded(value float64) string {
	short, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", value), 64)
	return strconv.FormatFloat(short, 'f', -1, 64)
}

func megabytes(size tenants.Size) float64 { return float64(size) / 1e6 }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// cpuTime returns what a process has taken so far, in user and in system mode.
func cpuTime(tb testing.TB, pid int) time.Duration {
	tb.Helper()
	_, rest, _ := strings.Cut(string(harness.Must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))(tb)), ") ")
	const userField, systemField, tick = 11, 12, 10 * time.Millisecond
	fields := strings.Fields(rest)
	return time.Duration(harness.Must(strconv.Atoi(fields[userField]))(tb)+
		harness.Must(strconv.Atoi(fields[systemField]))(tb)) * tick
}

// forgetPeak has a process's peak memory begin again from what it holds now.
func forgetPeak(tb testing.TB, p *harness.Process) {
	tb.Helper()
	harness.Check(tb, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.PID()), []byte("5"), 0o600))
}
