package retry

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

var errBusy, errBroken = errors.New("busy"), errors.New("broken")

func TestDo(t *testing.T) {
	isBusy := func(err error) bool { return errors.Is(err, errBusy) }
	for name, test := range map[string]struct {
		policy  Policy
		results []error
		want    error
		tries   int
	}{
		"tries until the work succeeds": {Policy{Pause: time.Second}, []error{errBusy, errBroken, nil}, nil, 3},
		"stops at an unchosen error":    {Policy{Pause: time.Second, If: isBusy}, []error{errBusy, errBroken}, errBroken, 2},
		"stops after its tries":         {Policy{Pause: time.Second, Tries: 4}, []error{errBusy}, errBusy, 4},
		"stops when its time is up":     {Policy{Pause: time.Second, For: 2 * time.Second}, []error{errBusy}, errBusy, 3},
		"stops when the context ends":   {Policy{Pause: 7 * time.Second}, []error{errBusy}, errBusy, 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
				defer cancel()
				tries := 0
				err := test.policy.Do(ctx, func() error {
					tries++
					return test.results[min(tries, len(test.results))-1]
				})
				if !errors.Is(err, test.want) || tries != test.tries {
					t.Errorf("got %v after %d tries, want %v after %d", err, tries, test.want, test.tries)
				}
			})
		})
	}
}

func TestWaitDoublesUpToTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := Policy{Pause: time.Second, MaxPause: 5 * time.Second}
		for failures, longest := range map[int]time.Duration{0: time.Second, 2: 4 * time.Second, 100: 5 * time.Second} {
			began := time.Now()
			policy.Wait(t.Context(), failures)
			if waited := time.Since(began); waited < longest/2 || waited > longest {
				t.Errorf("waited %s after %d failures, want from half to all of %s", waited, failures, longest)
			}
		}
	})
}
