package quota

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestBusyConnectorKeepsTheRateAndStarvesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		share := NewShare(tenants.Namespace{}, nil)
		share.SetLimits(Limits{Rate: 1000})
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Second)
		defer cancel()
		var written tenants.Size
		var wg sync.WaitGroup
		wg.Go(func() {
			for busy := NewGate(share, nil); busy.AwaitTurn(ctx) == nil; written += 500 {
				busy.Spend(500)
			}
		})
		time.Sleep(50 * time.Second)
		began := time.Now()
		if err := NewGate(share, nil).AwaitTurn(ctx); err != nil || time.Since(began) > time.Second {
			t.Errorf("the quiet connector waited %s: %v", time.Since(began), err)
		}
		wg.Wait()
		if written < 99_000 || written > 102_000 {
			t.Errorf("%d bytes in 100 s", written)
		}
	})
}

func TestGrantEndsWhenItIsSpentOrOldOrTheLimitChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		share := NewShare(tenants.Namespace{Name: "acme"}, nil)
		share.SetLimits(Limits{Storage: 10_000})
		var stored tenants.Size
		gate := NewGate(share, func(context.Context, func(string) bool, ...string) (kafka.TopicSizes, error) {
			return kafka.TopicSizes{
				Topics: []string{"acme.t", "_headgate.acme.a", "_headgate.acme.b"},
				Sizes:  map[string]map[int32]tenants.Size{"acme.t": {0: stored}},
			}, nil
		})
		for name, end := range map[string]func(){
			"spent": func() { gate.Spend(60) },
			"left from a large change": func() {
				stored = 0
				if err := gate.Reserve(t.Context(), 4000); err != nil {
					t.Fatal(err)
				}
				stored = 10_000
				gate.Spend(10)
				gate.Spend(60)
			},
			"old":     func() { time.Sleep(grantLife) },
			"changed": func() { share.SetLimits(Limits{Storage: share.currentLimits().Storage - 1}) },
		} {
			stored = 0
			if err := gate.Reserve(t.Context(), 50); err != nil {
				t.Fatal(err)
			}
			stored = 10_000
			if err := gate.Reserve(t.Context(), 50); err != nil {
				t.Fatalf("a grant that stands was not used: %v", err)
			}
			end()
			if _, full := AsFull(gate.Reserve(t.Context(), 50)); !full {
				t.Errorf("a grant that is %s was used", name)
			}
		}
	})
}

func TestMemoryIsSharedByTenantAndNeverRunsOut(t *testing.T) {
	const budget, step = 1_000_000, 100
	memory := NewMemory(budget)
	greedy, modest := memory.Open(), memory.Open()
	holdings := []*Holding{modest.Hold()}
	for range 50 {
		holdings = append(holdings, greedy.Hold())
	}
	for range budget / step {
		for _, h := range holdings {
			if h.Add(0) >= step {
				h.Add(step)
			} else if h.Add(0) < 0 {
				h.Add(-min(step, h.held))
			}
		}
	}
	if greedy.held > 2*modest.held+budget/100 || greedy.held+modest.held < budget/2 {
		t.Errorf("fifty holders of one tenant have %d, and the one of another %d", greedy.held, modest.held)
	}
	if room := memory.Open().Hold().Add(0); room < budget/10 {
		t.Errorf("a newcomer may take %d", room)
	}
	for _, h := range holdings {
		h.Release()
	}
	if memory.free != budget {
		t.Errorf("%d are free in the end", memory.free)
	}
}
