package harness

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// Must ends the test on an error: must(f())(t) is f's value.
func Must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		Check(tb, err)
		return value
	}
}

func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// WaitLimit only ends a test that hangs. No test depends on it for its verdict.
const WaitLimit = 2 * time.Minute

// Eventually waits until condition returns nil.
func Eventually(tb testing.TB, condition func() error) {
	tb.Helper()
	for deadline := time.Now().Add(WaitLimit); ; time.Sleep(50 * time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("still waiting after %s: %v", WaitLimit, err)
		}
	}
}

func Unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func First[T any](value T, _ error) T { return value }

func ForEach(sql string, names ...string) (all string) {
	for _, name := range names {
		all += strings.ReplaceAll(sql, "@", name)
	}
	return all
}

func AwaitExactly(tb testing.TB, list func() []string, want ...string) {
	tb.Helper()
	Eventually(tb, func() error {
		got := list()
		return Unless(slices.Equal(got, want), "there is %q, want %q", got, want)
	})
}

var longNumber = regexp.MustCompile(`(\d{8})\d{99,}`)

func Short(text string) string { return longNumber.ReplaceAllString(text, "$1...") }
