// Package schedule runs work beside a stream, and brings its results into the stream at the right position.
package schedule

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/emit"
)

// Task is something to be done in the stream's goroutine, between two transactions.
type Task struct {
	// After is a position that the stream must have passed first. The zero position is passed at once.
	After event.Position
	// Run's error ends the stream.
	Run func(*emit.Emitter) error
}

// Scheduler connects background work to one stream.
//
// Whatever waits for the source or for Kafka, such as a chunk of a snapshot, a poll of the catalog or a comparison,
// runs in a goroutine of its own, so that changes keep flowing. Such work starts from values that never change, and
// has no way to reach the checkpoint or the buffer. It hands its result over as a Task.
//
// What the work has read is true as of some position, which the stream may not have reached yet. So the task waits
// until the stream has passed that position. Then it runs in the stream's goroutine, and whatever it sends or decides
// is committed together with the records around it.
type Scheduler struct {
	ctx     context.Context
	nudge   func()
	workers sync.WaitGroup

	// woken says that there may be something to do, whatever the position.
	woken  atomic.Bool
	mu     sync.Mutex
	posted []Task
	// waiting has the tasks whose positions had not been passed at the last look. Only the stream's goroutine uses it.
	waiting []Task
}

// New returns a scheduler whose work lasts as long as ctx. nudge must have the stream's goroutine call IsDue soon.
func New(ctx context.Context, nudge func()) *Scheduler {
	s := &Scheduler{ctx: ctx, nudge: nudge}
	s.Wake()
	return s
}

// Wait returns once all work has ended, which it does soon after the scheduler's context.
func (s *Scheduler) Wait() { s.workers.Wait() }

// Go runs work in the background, and posts the task that it returns, unless that has no Run.
// Its error ends the stream.
func (s *Scheduler) Go(work func(context.Context) (Task, error)) {
	s.workers.Go(func() {
		var task Task
		err := Contain(func() (err error) {
			task, err = work(s.ctx)
			return err
		})
		if err != nil {
			task = Task{Run: func(*emit.Emitter) error { return err }}
		}
		if task.Run != nil {
			s.Post(task)
		}
	})
}

// Post hands in a task. It may be called from any goroutine.
func (s *Scheduler) Post(task Task) {
	s.mu.Lock()
	s.posted = append(s.posted, task)
	s.mu.Unlock()
	s.Wake()
	s.nudge()
}

// Call posts a task from the background, and waits until it has run or the stream has ended.
// While the task runs its caller does not, so the task may use the caller's variables.
func (s *Scheduler) Call(task Task) error {
	// Either the task or the end of the stream claims the call, so the task never runs once its caller has returned.
	var claimed atomic.Bool
	done := make(chan error, 1)
	s.Post(Task{After: task.After, Run: func(e *emit.Emitter) error {
		if claimed.Swap(true) {
			return nil
		}
		err := Contain(func() error { return task.Run(e) })
		done <- err
		return err
	}})

	select {
	case err := <-done:
		return err
	case <-s.ctx.Done():
		if claimed.Swap(true) {
			return cmp.Or(<-done, s.ctx.Err())
		}
		return s.ctx.Err()
	}
}

// Wake makes IsDue true at the stream's next position. It may be called from any goroutine.
func (s *Scheduler) Wake() { s.woken.Store(true) }

// IsDue reports whether RunDue is worth calling. It is cheap, since the stream calls it after every transaction.
func (s *Scheduler) IsDue(position event.Position) bool {
	if s.woken.Load() {
		return true
	}
	for i := range s.waiting {
		if position.Covers(s.waiting[i].After) {
			return true
		}
	}
	return false
}

// RunDue runs, in the order of their posting, the tasks whose positions the stream has passed.
func (s *Scheduler) RunDue(e *emit.Emitter) error {
	s.woken.Store(false)
	s.mu.Lock()
	tasks := slices.Concat(s.waiting, s.posted)
	s.posted = nil
	s.mu.Unlock()

	s.waiting = nil
	for _, task := range tasks {
		if !e.Checkpoint.Position.Covers(task.After) {
			s.waiting = append(s.waiting, task)
		} else if err := task.Run(e); err != nil {
			return err
		}
	}
	return nil
}

// Contain runs work, and turns a panic into an error, so that what one tenant's server sends cannot end the process.
func Contain(work func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v\n%s", r, debug.Stack())
		}
	}()
	return work()
}
