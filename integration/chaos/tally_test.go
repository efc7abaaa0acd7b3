package chaos

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/integration/chaos/checker"
)

type outcome struct {
	damage                                          checker.Damage
	seeds, records, toldGaps, silentGaps, leftovers int
}

// report adds up all installations.
type report struct {
	mu sync.Mutex
	outcome
	faults     int
	pairs      map[[2]string]bool
	byKind     map[string]int
	recoveries map[faultOnProduct][]time.Duration
}

type faultOnProduct struct{ fault, product string }

var tally = report{
	pairs: map[[2]string]bool{}, byKind: map[string]int{}, recoveries: map[faultOnProduct][]time.Duration{},
}

func (r *report) add(o outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outcome = outcome{
		r.damage.Plus(o.damage), r.seeds + o.seeds, r.records + o.records, r.toldGaps + o.toldGaps,
		r.silentGaps + o.silentGaps, r.leftovers + o.leftovers,
	}
}

func (r *report) played(done *round) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults++
	r.byKind[done.source.kind.name]++
	r.pairs[[2]string{done.fault.name, done.phase.name}] = true
	if done.phase.name == streaming {
		product, _, _ := strings.Cut(done.source.kind.name, " ")
		key := faultOnProduct{done.fault.name, product}
		r.recoveries[key] = append(r.recoveries[key], done.recovery)
	}
}

func (r *report) print(w io.Writer) {
	fmt.Fprintf(w, "%d seeds came to their end. %d faults were overcome, in %d of the %d pairs of a fault and a phase",
		r.seeds, r.faults, len(r.pairs), len(faults)*len(phases))
	for _, name := range slices.Sorted(maps.Keys(r.byKind)) {
		fmt.Fprintf(w, "; %d on %s", r.byKind[name], name)
	}
	fmt.Fprintf(w,
		".\n%d records: %d lost, %d repeated, %d reordered, %d wrong. Gaps: %d told, %d silent. Left behind: %d.\n",
		r.records, r.damage.Lost, r.damage.Repeated, r.damage.Reordered, r.damage.Wrong, r.toldGaps, r.silentGaps,
		r.leftovers)
	for _, f := range faults {
		for _, product := range []string{"PostgreSQL", "MySQL", "MariaDB"} {
			if times := slices.Sorted(slices.Values(r.recoveries[faultOnProduct{f.name, product}])); len(times) > 0 {
				fmt.Fprintf(w, "%-52s %-10s recovered in %4.1f s, at most %4.1f s, of %d\n", f.name, product,
					times[len(times)/2].Seconds(), times[len(times)-1].Seconds(), len(times))
			}
		}
	}
}
