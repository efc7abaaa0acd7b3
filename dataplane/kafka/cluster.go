// Package kafka writes a connector's records and its checkpoint in one Kafka transaction.
package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/headgate-cdc/headgate/connectors"
)

// How clients log in.
const (
	SecurityProtocol = "SASL_PLAINTEXT"
	Mechanism        = "SCRAM-SHA-512"
)

// Cluster says how to reach Kafka, and as whom.
type Cluster struct {
	Brokers        []string
	User, Password string
}

// As returns the same cluster with another login.
func (c Cluster) As(user, password string) Cluster {
	c.User, c.Password = user, password
	return c
}

// Client returns a client, which connects when first used.
func (c Cluster) Client(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.SASL(scram.Auth{User: c.User, Pass: c.Password}.AsSha512Mechanism()),
		kgo.ClientID("headgate"),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.DisableClientMetrics(),
	}, options...)...)
}

// ErrFenced says that another producer has taken the transactional id.
var ErrFenced = errors.New("fenced by another producer")

// Explain turns an error from Kafka into ErrFenced or a connectors.Halt. It passes on nil, a
// cancellation, and what is a Halt already.
func Explain(err error) error {
	if _, done := errors.AsType[*connectors.Halt](err); done || err == nil || errors.Is(err, context.Canceled) {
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
