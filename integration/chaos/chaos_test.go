package chaos

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/integration/harness"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/chaos/checker"
	"github.com/headgate-cdc/headgate/integration/link"
	"github.com/headgate-cdc/headgate/tenants"
)

// run is an installation with three tenants. The subject goes through the phases and has the source that
// fails. The others just stream, from the kinds of source that come next in the rotation.
type run struct {
	*site
	source  *source
	subject *tenant
	others  []*tenant
}

// round is one fault in one phase.
type round struct {
	*run
	fault fault
	phase phase
	// onSlot is called once a new subject has its slot. restore and firstKeptFile are what prepare leaves for inject.
	onSlot, restore func()
	firstKeptFile   string
	recovery        time.Duration
}

func TestChaos(t *testing.T) {
	if *transactions > 0 {
		t.Run("many-transactions", testManyTransactions)
	}
	var kinds rotation
	for word := range strings.SplitSeq(*sources, ",") {
		kinds = append(kinds, findKind(t, word))
	}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			t.Parallel()
			rounds := schedule(t, kinds.of(seed), kinds.earlierAlike(seed))
			r := &run{site: newSite(t, seed, 3)}
			r.source = r.newSource(kinds.of(seed), bulkRows, 250*time.Millisecond)
			for i := range 2 {
				other := r.newSource(kinds.of(seed+1+i), 2000, time.Second)
				r.others = append(r.others, other.onboard("other", tenants.Overrides{}))
			}
			for i, next := range rounds {
				t.Logf("%s %s, fault %d: %s, in %s", time.Now().Format(time.TimeOnly), r.source.kind.name, i+1,
					next.fault.name, next.phase.name)
				next.run, next.onSlot = r, func() {}
				next.play()
			}
			r.kafka.requireReplicated()
			r.requireNothingLeft()
			tally.add(outcome{seeds: 1})
		})
	}
}

// schedule deals a seed its rounds from one shuffled deck of all pairs, after some earlier seeds have had theirs, so
// that together they soon have met every one. PostgreSQL has one deck, and MySQL and MariaDB another.
func schedule(t *testing.T, k kind, earlierSeeds int) (rounds []round) {
	var deck []round
	for _, f := range faults {
		for _, p := range phases {
			if (f.only == nil || f.only(k)) && harness.Must(regexp.MatchString(*faultFilter, f.name))(t) &&
				harness.Must(regexp.MatchString(*phaseFilter, p.name))(t) {
				deck = append(deck, round{fault: f, phase: p})
			}
		}
	}
	isPossible := func(r round) bool { return r.fault.oldestPostgres <= k.postgresVersion }
	if !slices.ContainsFunc(deck, isPossible) {
		t.Fatalf("-fault and -phase leave nothing that %s can have", k.name)
	}
	for place := earlierSeeds * *faultCount; len(rounds) < *faultCount; place++ {
		order := rand.New(rand.NewPCG(uint64(place/len(deck)), 0)).Perm(len(deck))
		if next := deck[order[place%len(deck)]]; isPossible(next) {
			rounds = append(rounds, next)
		}
	}
	return rounds
}

func (r *round) play() {
	switch {
	case r.phase.onboards && r.subject != nil:
		r.retire(r.subject)
	case !r.phase.onboards && r.subject == nil:
		r.subject = r.source.onboard("subject", tenants.Overrides{})
		r.subject.audit()
	}
	r.awaitOthers(time.Now())
	if r.fault.prepare != nil {
		r.fault.prepare(r)
	}
	release := r.phase.enter(r)
	r.fault.inject(r)
	r.awaitAPI()
	release()

	if r.fault.gap && !r.phase.nothingToLose {
		r.subject.awaitGap()
		tally.add(outcome{toldGaps: 1})
		r.subject.copyAnew()
	}
	if r.phase.name == teardown {
		r.subject.awaitGone()
		r.subject = nil
	} else {
		r.subject.awaitState(connectors.Streaming)
		r.subject.awaitFlow(time.Now())
		r.subject.audit()
	}
	each(slices.Concat(r.kafka.links, r.source.links, []*link.Link{r.controlLink}), (*link.Link).Heal)
	for _, other := range r.others {
		other.audit()
	}
	tally.played(r)
}

// recover waits until the streams flow again. In the phase streaming, that is the fault's time to recover.
func (r *round) recover(since time.Time) {
	now := time.Now()
	r.awaitOthers(now)
	switch {
	case r.phase.name != streaming:
	case r.fault.gap:
		r.subject.awaitGap()
	default:
		r.subject.awaitFlow(now)
	}
	r.recovery = time.Since(since)
}

// streamsGoOn returns once the streams have delivered what is written that long from now.
func (r *round) streamsGoOn(lasting time.Duration) {
	then := time.Now().Add(lasting)
	r.awaitOthers(then)
	if r.phase.name == streaming {
		r.subject.awaitFlow(then)
	}
}

func (r *run) awaitOthers(after time.Time) {
	for _, other := range r.others {
		other.awaitFlow(after)
	}
}

func (r *run) retire(t *tenant) {
	t.delete()
	t.awaitGone()
}

// Kafka raises a producer's epoch with every transaction, and after 32,767 of them gives it a new id.
func testManyTransactions(t *testing.T) {
	t.Parallel()
	r := &run{site: newSite(t, 0, 1)}
	r.source = r.newSource(findKind(t, "postgres"), 2000, 20*time.Millisecond)
	r.subject = r.source.onboard("subject", tenants.Overrides{})
	producer := func() int64 {
		id := r.subject.transactionalID()
		return harness.Must(r.kafka.admin.DescribeTransactions(t.Context(), id))(t)[id].ProducerID
	}
	r.subject.audit()
	first := producer()
	for done := 0; done < *transactions; done = r.subject.checker.Progress().Commits {
		r.subject.awaitProgress(func(p checker.Progress) bool { return p.Commits > done+100 })
	}
	r.subject.audit()
	t.Logf("%d transactions on one id, with %d interruptions; the producer's id went from %d to %d",
		r.subject.checker.Progress().Commits, r.subject.interruptions(), first, producer())
	r.requireNothingLeft()
}
