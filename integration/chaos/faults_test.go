package chaos

import (
	"context"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/headgate-cdc/headgate/integration/harness"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/link"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/internal/store"
)

// fault is something that goes wrong.
type fault struct {
	name string
	// only is nil unless just some sources can have it. oldestPostgres is the first version of PostgreSQL that can.
	only           func(kind) bool
	oldestPostgres int
	// rewinds says that the source may come back without its latest writes, and gap that the connector cannot go on then.
	rewinds, gap bool
	// prepare, unless it is nil, comes before the phase.
	prepare func(*round)
	// inject returns once the fault is over. It calls recover at the moment from which the streams should flow again.
	inject func(*round)
}

func onPostgres(k kind) bool { return !k.isMySQL() }

func onMySQL(k kind) bool { return k.isMySQL() }

var faults = slices.Concat(workerFaults, kafkaFaults, sourceFaults, controlFaults, hostileFaults,
	linkFaults("Kafka's", func(r *round) []*link.Link { return r.kafka.links }),
	linkFaults("the source's", func(r *round) []*link.Link { return r.source.links }),
	linkFaults("the control database's", func(r *round) []*link.Link { return []*link.Link{r.controlLink} }))

var workerFaults = []fault{
	{name: "worker killed", inject: func(r *round) { r.replaceWorker(syscall.SIGKILL) }},
	{name: "worker stopped", inject: func(r *round) { r.replaceWorker(syscall.SIGTERM) }},
	{name: "worker frozen past its lease", inject: func(r *round) {
		worker := r.workerOf(r.subject.name)
		worker.Signal(syscall.SIGSTOP)
		r.recover(time.Now())
		awaitTrue(r.t, r.controlDatabase(), `SELECT count(*) < $1 FROM workers`, len(r.workers))
		r.dawdle(3 * time.Second)
		worker.Signal(syscall.SIGCONT)
	}},
	{name: "rolling restart", inject: func(r *round) {
		for _, worker := range slices.Clone(r.workers) {
			r.endWorker(worker, syscall.SIGTERM)
			r.addWorker()
		}
		for i, server := range r.servers {
			server.Stop(syscall.SIGTERM)
			r.servers[i] = r.start("server")
		}
		r.recover(time.Now())
	}},
	{name: "worker added", prepare: func(r *round) {
		// With only two, one has a stream to hand over.
		r.endWorker(r.workers[0], syscall.SIGTERM)
	}, inject: func(r *round) {
		r.addWorker()
		awaitTrue(r.t, r.controlDatabase(),
			`SELECT count(DISTINCT worker_id) = count(*) FROM connector_details WHERE runnable`)
		r.recover(time.Now())
	}},
}

func (r *round) replaceWorker(signal syscall.Signal) {
	worker := r.workerOf(r.subject.name)
	began := time.Now()
	r.endWorker(worker, signal)
	r.recover(began)
	r.addWorker()
	awaitTrue(r.t, r.controlDatabase(), `SELECT count(*) = $1 FROM workers`, len(r.workers))
}

var kafkaFaults = []fault{
	{name: "broker killed", inject: func(r *round) {
		coordinator := r.kafka.coordinatorOf(r.subject.transactionalID())
		others := slices.DeleteFunc(slices.Clone(r.kafka.nodes),
			func(node *localstack.Kafka) bool { return node == coordinator })
		r.outlast(others[r.random.IntN(len(others))])
	}},
	{
		name:   "transaction coordinator killed",
		inject: func(r *round) { r.outlast(r.kafka.coordinatorOf(r.subject.transactionalID())) },
	},
	{name: "commits' replies lost", inject: func(r *round) {
		const replies = 6
		var lost atomic.Int64
		set(r.kafka.links, link.Condition{
			LoseAnswer: func(request []byte) bool { return link.EndsTransaction(request) && lost.Add(1) <= replies },
		})
		eventually(r.t, func(context.Context) error { return harness.Unless(lost.Load() >= replies, "nothing is committed") })
		r.recover(time.Now())
	}},
}

// outlast has the streams recover while a broker is still dead.
func (r *round) outlast(node *localstack.Kafka) {
	node.Kill()
	r.recover(time.Now())
	r.kafka.revive(node)
}

func set(links []*link.Link, c link.Condition) {
	for _, l := range links {
		l.Set(c)
	}
}

func each(links []*link.Link, do func(*link.Link)) {
	for _, l := range links {
		do(l)
	}
}

func linkFaults(whose string, links func(*round) []*link.Link) []fault {
	return []fault{
		{name: whose + " connections cut", inject: func(r *round) {
			for range 3 {
				r.dawdle(time.Second)
				each(links(r), (*link.Link).Cut)
			}
			r.recover(time.Now())
		}},
		{name: whose + " connections delayed", inject: func(r *round) {
			set(links(r), link.Condition{Delay: time.Duration(100+r.random.IntN(300)) * time.Millisecond})
			r.streamsGoOn(3 * time.Second)
			set(links(r), link.Condition{})
			r.recover(time.Now())
		}},
		// They stay stalled until the round is over.
		{name: whose + " connections stalled", inject: func(r *round) {
			each(links(r), (*link.Link).Stall)
			r.recover(time.Now())
		}},
	}
}

var controlFaults = []fault{
	{name: "API down", inject: func(r *round) { r.outage(true, false, false) }},
	{name: "Temporal down", inject: func(r *round) { r.outage(false, true, false) }},
	{name: "control database down", inject: func(r *round) { r.outage(false, false, true) }},
	{name: "API, Temporal and control database down", inject: func(r *round) { r.outage(true, true, true) }},
	{name: "control database restored", inject: func(r *round) {
		// A backup that lacks the claims on the topics, or the slot, would leave those to a person to remove.
		if r.phase.onboards {
			awaitTrue(r.t, r.controlDatabase(), `SELECT count(*) > 0 FROM topics WHERE connector_id = $1 AND claimed`,
				r.subject.id)
		}
		if r.phase.onboards && onPostgres(r.source.kind) {
			awaitTrue(r.t, r.controlDatabase(), `SELECT count(*) > 0 FROM source_objects WHERE kind = 'slot' AND name = $1`,
				r.subject.slot)
		}
		backup := r.own(harness.Must(r.control.BackUp(r.t.Context(), r.folder("control")))(r.t))
		if r.phase.name == teardown {
			r.subject.awaitGone()
		} else {
			r.subject.steer((*client.Client).Pause)
			r.subject.awaitState(connectors.Paused)
			r.subject.steer((*client.Client).Resume)
			r.dawdle(2 * time.Second)
		}
		r.discard(r.control)
		r.control = backup
		harness.Check(r.t, r.control.Start(r.t.Context()))
		r.recover(time.Now())
	}},
}

func (r *round) outage(api, temporal, control bool) {
	r.streamsGoOn(0) // a stream that is between two workers would wait for the control database
	lasting := 2 * time.Second
	if api {
		r.killServers()
	}
	if temporal {
		r.temporal.Kill()
	}
	if control {
		r.control.Crash()
		lasting += store.LeaseTimeout
	}
	r.streamsGoOn(lasting)
	if control {
		harness.Check(r.t, r.control.Start(r.t.Context()))
	}
	if temporal {
		harness.Check(r.t, r.temporal.Start(r.t.Context()))
	}
	if api {
		r.startServers()
	}
	r.recover(time.Now())
}

var hostileFaults = []fault{
	{name: "source hangs", inject: func(r *round) { r.misbehave(link.Condition{Hang: true}, 12*time.Second) }},
	{name: "source sends garbage", inject: func(r *round) {
		garbage := make([]byte, 16+r.random.IntN(4096))
		for i := range garbage {
			garbage[i] = byte(r.random.UintN(256))
		}
		if r.random.IntN(2) == 0 {
			garbage = r.source.db.frameAsChange(garbage)
		}
		r.misbehave(link.Condition{Forge: func() []byte { return garbage }}, 3*time.Second)
	}},
	{name: "source sends a huge message", inject: func(r *round) {
		var message []byte
		if r.random.IntN(2) == 0 { // within the limit
			message = r.source.db.frameAsChange(make([]byte, 100<<20))
		} else {
			message = r.source.db.oversizedMessage()
		}
		r.misbehave(link.Condition{Forge: func() []byte { return message }}, 3*time.Second)
	}},
}

// misbehave fails the run if another tenant notices.
func (r *round) misbehave(c link.Condition, lasting time.Duration) {
	interruptions := func() (count int) {
		for _, other := range r.others {
			count += other.interruptions()
		}
		return count
	}
	r.awaitOthers(time.Now())
	before := interruptions()
	set(r.source.links, c)
	r.awaitOthers(time.Now().Add(lasting))
	if interruptions() > before {
		r.t.Fatal("another tenant's stream was interrupted")
	}
	r.source.reconnect()
	r.recover(time.Now())
}
