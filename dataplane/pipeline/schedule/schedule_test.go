package schedule

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
)

// counts is a position in two logs at once, as a set of GTIDs is. Of two such, neither need cover the other.
type counts [2]int

func (c counts) Covers(other event.NativePosition) bool {
	return c[0] >= other.(counts)[0] && c[1] >= other.(counts)[1]
}

func (c counts) String() string { return fmt.Sprint([2]int(c)) }

// reach has the stream come to a position.
func reach(s *Scheduler, at counts) error {
	e := &emit.Emitter{Checkpoint: &checkpoint.Checkpoint{Position: event.PositionAt(at)}}
	if !s.IsDue(e.Checkpoint.Position) {
		return nil
	}
	return s.RunDue(e)
}

func TestTaskRunsOnceTheStreamCoversItsPosition(t *testing.T) {
	s := New(t.Context(), func() {})
	var ran []string
	for _, after := range []counts{{2, 0}, {0, 2}, {1, 1}} {
		s.Post(Task{After: event.PositionAt(after), Run: func(e *emit.Emitter) error {
			ran = append(ran, fmt.Sprint(after, " at ", e.Checkpoint.Position))
			return nil
		}})
	}
	for _, at := range []counts{{0, 1}, {0, 2}, {1, 2}, {5, 2}, {6, 6}} {
		if err := reach(s, at); err != nil {
			t.Fatal(err)
		}
	}
	if want := []string{"[0 2] at [0 2]", "[1 1] at [1 2]", "[2 0] at [5 2]"}; !slices.Equal(ran, want) {
		t.Errorf("got %q", ran)
	}
}

func TestPanicInTheBackgroundEndsOnlyTheStream(t *testing.T) {
	s := New(t.Context(), func() {})
	s.Go(func(context.Context) (Task, error) { panic("planted") })
	s.Wait()
	if err := reach(s, counts{}); err == nil || !strings.Contains(err.Error(), "planted") {
		t.Errorf("got %v", err)
	}
}

func TestCallNeverRunsAfterItsCallerHasReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, endStream := context.WithCancel(t.Context())
		s := New(ctx, func() {})
		result := make(chan error, 1)
		go func() { result <- s.Call(Task{Run: func(*emit.Emitter) error { return errors.New("it has run") }}) }()
		synctest.Wait()
		endStream()
		if err := <-result; !errors.Is(err, context.Canceled) {
			t.Errorf("the call gives %v", err)
		}
		if err := reach(s, counts{}); err != nil {
			t.Error(err)
		}
	})
}
