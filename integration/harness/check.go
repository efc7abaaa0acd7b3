package harness

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"
)

// Must ends the test on an error: Must(f())(t) is f's value.
func Must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		Check(tb, err)
		return value
	}
}

// Check ends the test on an error.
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

// Unless returns nil if ok, and otherwise an error with the message. It makes the conditions for Eventually.
func Unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// First returns a call's value and ignores its error.
func First[T any](value T, _ error) T { return value }

// AwaitExactly waits until list returns exactly want.
func AwaitExactly(tb testing.TB, list func() []string, want ...string) {
	tb.Helper()
	Eventually(tb, func() error {
		got := list()
		return Unless(slices.Equal(got, want), "there is %q, want %q", got, want)
	})
}

// ContainsAll reports whether text holds every one of words.
func ContainsAll(text string, words ...string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// Collect returns all items of a paged list.
func Collect[T any](tb testing.TB, list iter.Seq2[T, error]) (items []T) {
	tb.Helper()
	for item, err := range list {
		items = append(items, Must(item, err)(tb))
	}
	return items
}
