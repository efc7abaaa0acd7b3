package quota

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	// grantLife bounds how long a measurement stands, since connectors come and go.
	grantLife = 10 * time.Second
	// slowedMemory is how long one wait for the rate shows in the status.
	slowedMemory = 10 * time.Second
)

// Surveyor is kafka.TakeCensus on some client that is logged in as the tenant's writer.
type Surveyor func(ctx context.Context, measured func(topic string) bool, among ...string) (kafka.TopicSizes, error)

// Gate admits one engine's writes, one at a time. It is not safe for concurrent use.
//
// Between two measurements of the tenant's topics, an engine writes at most its grant. No engine
// needs to know of another: see tenants.Storage for why the grants together keep the limit.
type Gate struct {
	share  *Share
	survey Surveyor

	storage    tenants.Storage
	measuredAt time.Time
	grant      tenants.Size
	slowedAt   time.Time
}

// NewGate returns a gate that has yet to measure.
func NewGate(share *Share, survey Surveyor) *Gate { return &Gate{share: share, survey: survey} }

// FullError is the cause of a halt at the storage limit.
type FullError struct {
	// Need is the least that the engine must be granted to get on, if it is more than a slice.
	Need tenants.Size
}

func (*FullError) Error() string { return "storage is full" }

// AsFull returns the FullError in err, if there is one.
func AsFull(err error) (*FullError, bool) { return errors.AsType[*FullError](err) }

// Buffer returns how much one write may hold, given that it may hold most.
func (g *Gate) Buffer(most int) int {
	if rate := g.share.current().Rate; rate > 0 {
		most = min(most, int(rate))
	}
	if g.storage.Limit > 0 { // half, for the change that fills it and for Kafka's framing
		most = min(most, int(g.storage.Slice()/2))
	}
	return max(most, 1)
}

// AwaitTurn waits as long as the write rate demands.
func (g *Gate) AwaitTurn(ctx context.Context) error {
	waited, err := g.share.awaitTurn(ctx)
	if waited {
		g.slowedAt = time.Now()
	}
	return err
}

// Slowed reports whether the write rate has lately held a commit back.
func (g *Gate) Slowed() bool { return time.Since(g.slowedAt) < slowedMemory }

// Admit returns nil if there is room for the records now, and else a halt whose cause is a FullError.
func (g *Gate) Admit(ctx context.Context, records format.Tally) error {
	err := g.Reserve(ctx, kafka.MostStored(records))
	if full, ok := AsFull(err); ok {
		// A buffer that was filled under a higher limit will be smaller the next time.
		full.Need = min(full.Need, g.storage.Slice()+tenants.Size(2*records.Largest))
	}
	return err
}

// Reserve is Admit for a number of bytes. With none, it only makes sure of a measurement.
func (g *Gate) Reserve(ctx context.Context, need tenants.Size) error {
	limits := g.share.current()
	if limits.Storage == 0 {
		g.storage = tenants.Storage{}
		return nil
	}
	if g.grants(need, limits) {
		return nil
	}
	if err := g.measure(ctx, limits); err != nil {
		return err
	}
	if g.grant = g.storage.Grant(need); g.grant >= need {
		return nil
	}

	const remedy = "The changes wait in the source's WAL, and the stream goes on by itself when there is room. " +
		"Delete kept topics, shorten retention, choose another whenFull, or ask the operator to raise the limit."
	if g.storage.Room() > 0 {
		return connectors.Throttle("The next change may take %s, and the tenant's storageBytes (%s) has only %s left for each of its connectors. %s",
			need, limits.Storage, g.storage.Room()/tenants.Size(max(g.storage.Writers, 1)), remedy).Because(&FullError{need})
	}
	if need <= g.storage.Slice() {
		need = 1
	}
	return connectors.Throttle("The tenant's topics have reached its storageBytes (%s). %s", limits.Storage, remedy).Because(&FullError{need})
}

func (g *Gate) grants(need tenants.Size, limits Limits) bool {
	return need <= g.grant && time.Since(g.measuredAt) < grantLife && limits.Storage == g.storage.Limit && limits.Credit >= g.storage.Credit
}

// Passes reports whether AwaitTurn and Admit would both let the records through at once.
func (g *Gate) Passes(records format.Tally) bool {
	limits := g.share.current()
	return g.share.untilPaid(g.share.owed()) == 0 && (limits.Storage == 0 || g.grants(kafka.MostStored(records), limits))
}

func (g *Gate) measure(ctx context.Context, limits Limits) error {
	began, ns := time.Now(), g.share.namespace
	var among []string
	if g.share.ledger != nil {
		among = g.share.ledger(ctx)
	}
	census, err := g.survey(ctx, ns.HoldsTopic, among...)
	if err != nil {
		return err
	}
	if len(census.Offline) > 0 {
		return connectors.Retry("Kafka tells no size for a partition of %s, so the tenant's storage cannot be measured. Nothing is lost; if this lasts, tell the operator.", census.Offline[0])
	}
	g.storage, g.measuredAt = tenants.Storage{Limit: limits.Storage, Credit: limits.Credit}, began
	for _, topic := range census.Topics {
		g.storage.Stored += census.Size(topic)
		if strings.HasPrefix(topic, ns.PrivatePrefix()) { // one checkpoint topic for each connector
			g.storage.Writers++
		}
	}
	return nil
}

// Holds measures the tenant's topics, and reports whether so many more bytes fit within its storage limit.
func (g *Gate) Holds(ctx context.Context, bytes tenants.Size) (bool, error) {
	limits := g.share.current()
	if limits.Storage == 0 {
		return true, nil
	}
	err := g.measure(ctx, limits)
	return bytes <= g.storage.Room(), err
}

// Spend counts what a write has stored. What compression leaves of a grant beyond a slice is not kept.
func (g *Gate) Spend(bytes tenants.Size) {
	g.grant = min(max(g.grant-bytes, 0), g.storage.Slice())
	g.share.charge(bytes)
}
