// Package kafka writes a connector's records and its checkpoint in one Kafka transaction.
package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/headgate-cdc/headgate/connectors"
)

// Mechanism is how tenants' users log in.
const Mechanism = "SCRAM-SHA-512"

const (
	clientID = "headgate"
	// dialTimeout is short, because the client keeps coming back to a bootstrap address whose host is gone.
	dialTimeout = 4 * time.Second
)

// Mechanisms returns the SASL mechanisms by which a Cluster can log in.
func Mechanisms() []string { return []string{Mechanism, "SCRAM-SHA-256", "PLAIN"} }

// Cluster says how to reach Kafka, and as whom.
type Cluster struct {
	Brokers []string
	// TLS is nil for plain text.
	TLS *tls.Config
	// Mechanism is one of Mechanisms, or empty for SCRAM-SHA-512. Without a User there is no login.
	Mechanism, User, Password string
	// Replicas is the replication factor of the topics that are made, or 0 for what suits the cluster.
	Replicas int16
}

// As returns the same cluster with the login of a tenant's user.
func (c Cluster) As(user, password string) Cluster {
	c.Mechanism = Mechanism
	c.User = user
	c.Password = password
	return c
}

// Client returns a client, which connects when first used.
func (c Cluster) Client(options ...kgo.Opt) (*kgo.Client, error) {
	all := []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.DialTLSConfig(c.TLS),
		kgo.DialTimeout(dialTimeout),
		kgo.ClientID(clientID),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.DisableClientMetrics(),
	}
	all = append(all, options...)
	if c.User != "" {
		all = append(all, kgo.SASL(c.login()))
	}
	return kgo.NewClient(all...)
}

func (c Cluster) login() sasl.Mechanism {
	switch c.Mechanism {
	case "PLAIN":
		return plain.Auth{User: c.User, Pass: c.Password}.AsMechanism()
	case "SCRAM-SHA-256":
		return scram.Auth{User: c.User, Pass: c.Password}.AsSha256Mechanism()
	default:
		return scram.Auth{User: c.User, Pass: c.Password}.AsSha512Mechanism()
	}
}

// ErrFenced says that another producer has taken the transactional id, or that the broker has timed out the
// transaction.
var ErrFenced = errors.New("fenced by another producer")

func isFencing(err error) bool {
	return errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch)
}

// Explain turns an error from Kafka into ErrFenced or a connectors.StatusError. It returns nil, a cancellation and
// a StatusError unchanged.
func Explain(err error) error {
	_, explained := errors.AsType[*connectors.StatusError](err)
	if err == nil || explained || errors.Is(err, context.Canceled) {
		return err
	}
	if isFencing(err) {
		return ErrFenced
	}
	what := "does not answer"
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		what = "answers " + refusal.Message
	}
	const reason = "Kafka %s. Nothing is lost, and Headgate keeps trying; if this lasts, tell the operator."
	return connectors.Retry(reason, what).Because(err)
}
