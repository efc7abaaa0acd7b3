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
	// grantLife is how long a measurement stays valid. It is short, because the number of connectors can change.
	grantLife = 10 * time.Second
	// slowedShownFor is how long one wait for the write rate shows in the status.
	slowedShownFor = 10 * time.Second
)

// MeasureFunc is kafka.MeasureTopics on a client that is logged in as the tenant's writer.
type MeasureFunc func(ctx context.Context, measured func(topic string) bool, among ...string) (kafka.TopicSizes, error)

// Gate holds one pipeline's writes to the tenant's storage limit and write rate. It is not safe for concurrent use.
//
// Kafka has no storage quota, so each writer keeps the limit by itself. The gate measures the tenant's topics, and
// derives a grant from the result: the bytes that the pipeline may write before it must measure again. Pipelines do
// not coordinate. tenants.Storage explains why their grants together keep the limit.
//
// For each write, the pipeline calls AwaitTurn, then Admit, and afterwards Spend.
type Gate struct {
	share         *Share
	measureTopics MeasureFunc

	storage    tenants.Storage
	measuredAt time.Time
	grant      tenants.Size
	slowedAt   time.Time
}

// NewGate returns a gate that has yet to measure.
func NewGate(share *Share, measureTopics MeasureFunc) *Gate {
	return &Gate{share: share, measureTopics: measureTopics}
}

// FullError is the cause of the connectors.StatusError that stops a pipeline at the storage limit.
type FullError struct {
	// Need is the smallest grant with which the pipeline can continue. It is 1 if an ordinary grant would do.
	Need tenants.Size
}

func (*FullError) Error() string { return "storage is full" }

// AsFull returns the FullError in err, if there is one.
func AsFull(err error) (*FullError, bool) { return errors.AsType[*FullError](err) }

// Buffer returns how many bytes one write may hold under the tenant's limits, up to most.
func (g *Gate) Buffer(most int) int {
	rate := g.share.currentLimits().Rate
	if rate > 0 {
		most = min(most, int(rate))
	}
	if g.storage.Limit > 0 {
		// The other half is left for the change that fills the buffer, and for Kafka's framing.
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
func (g *Gate) Slowed() bool { return time.Since(g.slowedAt) < slowedShownFor }

// Admit returns nil if there is room for the records now, and else an error whose cause is a FullError.
func (g *Gate) Admit(ctx context.Context, records format.Tally) error {
	err := g.Reserve(ctx, kafka.MostStored(records))
	if full, ok := AsFull(err); ok {
		// A buffer that was filled under a higher limit will be smaller the next time.
		full.Need = min(full.Need, g.storage.Slice()+tenants.Size(2*records.Largest))
	}
	return err
}

// Reserve is Admit for a number of bytes. With 0, it only makes sure that the measurement is recent.
func (g *Gate) Reserve(ctx context.Context, need tenants.Size) error {
	limits := g.share.currentLimits()
	if limits.Storage == 0 {
		g.storage = tenants.Storage{}
		return nil
	}
	if g.grantCovers(need, limits) {
		return nil
	}
	if err := g.measure(ctx, limits); err != nil {
		return err
	}
	g.grant = g.storage.Grant(need)
	if g.grant < need {
		return g.fullError(need)
	}
	return nil
}

func (g *Gate) fullError(need tenants.Size) error {
	const remedy = "The changes wait in the source's WAL, and the stream goes on by itself when there is room. " +
		"Delete kept topics, shorten retention, choose another whenFull, or ask the operator to raise the limit."
	if g.storage.Room() > 0 {
		const reason = "The next change may take %s, and the tenant's storageBytes (%s) has only %s left " +
			"for each of its connectors. " + remedy
		roomEach := g.storage.Room() / tenants.Size(max(g.storage.Writers, 1))
		return connectors.Throttle(reason, need, g.storage.Limit, roomEach).Because(&FullError{Need: need})
	}
	if need <= g.storage.Slice() {
		need = 1
	}
	const reason = "The tenant's topics have reached its storageBytes (%s). " + remedy
	return connectors.Throttle(reason, g.storage.Limit).Because(&FullError{Need: need})
}

// grantCovers reports whether the present grant is still valid, and large enough.
func (g *Gate) grantCovers(need tenants.Size, limits Limits) bool {
	recent := time.Since(g.measuredAt) < grantLife
	limitsHold := limits.Storage == g.storage.Limit && limits.Credit >= g.storage.Credit
	return recent && limitsHold && need <= g.grant
}

// AdmitsNow reports whether AwaitTurn and Admit would both let the records through at once.
func (g *Gate) AdmitsNow(records format.Tally) bool {
	if g.share.timeUntilAllowed(g.share.totalWritten()) != 0 {
		return false
	}
	limits := g.share.currentLimits()
	return limits.Storage == 0 || g.grantCovers(kafka.MostStored(records), limits)
}

func (g *Gate) measure(ctx context.Context, limits Limits) error {
	began := time.Now()
	namespace := g.share.namespace
	var among []string
	if g.share.listTopics != nil {
		among = g.share.listTopics(ctx)
	}
	sizes, err := g.measureTopics(ctx, namespace.HoldsTopic, among...)
	if err != nil {
		return err
	}
	if len(sizes.Offline) > 0 {
		return connectors.Retry("Kafka reports no size for a partition of %s, so the tenant's storage cannot be "+
			"measured. Nothing is lost; if this lasts, tell the operator.", sizes.Offline[0])
	}
	g.measuredAt = began
	g.storage = tenants.Storage{Limit: limits.Storage, Credit: limits.Credit}
	for _, topic := range sizes.Topics {
		g.storage.Stored += sizes.Size(topic)
		if strings.HasPrefix(topic, namespace.PrivatePrefix()) { // Each connector has one checkpoint topic.
			g.storage.Writers++
		}
	}
	return nil
}

// Fits measures the tenant's topics, and reports whether so many more bytes fit within its storage limit.
func (g *Gate) Fits(ctx context.Context, bytes tenants.Size) (bool, error) {
	limits := g.share.currentLimits()
	if limits.Storage == 0 {
		return true, nil
	}
	if err := g.measure(ctx, limits); err != nil {
		return false, err
	}
	return bytes <= g.storage.Room(), nil
}

// Spend counts the bytes that a write has stored.
func (g *Gate) Spend(bytes tenants.Size) {
	left := max(g.grant-bytes, 0)
	// A large change may have been granted more than a slice. What compression saved of that must not be used later.
	g.grant = min(left, g.storage.Slice())
	g.share.addWritten(bytes)
}
