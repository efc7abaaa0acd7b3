// Package kafka writes a connector's records and its checkpoint in one Kafka transaction.
package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/headgate-cdc/headgate/connectors"
)

// Mechanism is how tenants' users log in.
const Mechanism = "SCRAM-SHA-512"

const (
	clientID = "headgate"
	// dialTimeout is short, since a bootstrap address whose host is gone keeps getting its turn.
	dialTimeout = 4 * time.Second
)

// Mechanisms returns the SASL mechanisms by which a Cluster can log in.
func Mechanisms() []string { return []string{Mechanism, "SCRAM-SHA-256", "PLAIN"} }

// Cluster says how to reach Kafka, and as whom.
type Cluster struct {
	Brokers []string
	// TLS is nil for plain text.
	TLS *tls.Config
	// Without a User there is no login. Mechanism is one of Mechanisms, or empty for the constant of that name.
	Mechanism, User, Password string
	// Replicas is the replication factor of the topics that are made, or 0 for what suits the cluster.
	Replicas int16
}

// As returns the same cluster with the login of a tenant's user.
func (c Cluster) As(user, password string) Cluster {
	c.Mechanism, c.User, c.Password = Mechanism, user, password
	return c
}

// Client returns a client, which connects when first used.
func (c Cluster) Client(options ...kgo.Opt) (*kgo.Client, error) {
	switch login := (scram.Auth{User: c.User, Pass: c.Password}); {
	case c.User == "":
	case c.Mechanism == "PLAIN":
		options = append(options, kgo.SASL(plain.Auth{User: c.User, Pass: c.Password}.AsMechanism()))
	case c.Mechanism == "SCRAM-SHA-256":
		options = append(options, kgo.SASL(login.AsSha256Mechanism()))
	default:
		options = append(options, kgo.SASL(login.AsSha512Mechanism()))
	}
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.DialTLSConfig(c.TLS),
		kgo.DialTimeout(dialTimeout),
		kgo.ClientID(clientID),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.DisableClientMetrics(),
	}, options...)...)
}

// ErrFenced says that another producer has taken the transactional id, or that the broker has timed our transaction out.
var ErrFenced = errors.New("fenced by another producer")

// Explain turns an error from Kafka into ErrFenced or a connectors.Halt. It passes on nil, a
// cancellation, and what is a Halt already.
func Explain(err error) error {
	if _, done := errors.AsType[*connectors.StatusError](err); done || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch) {
		return ErrFenced
	}
	what := "does not answer"
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		what = "answers " + refusal.Message
	}
	return connectors.Retry("Kafka %s. Nothing is lost, and Headgate keeps trying; if this lasts, tell the operator.", what).Because(err)
}
