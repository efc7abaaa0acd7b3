// Package broker administers Kafka: users, ACLs, quotas, topics and groups.
package broker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
)

// Admin is a client of the cluster under the operator's login. It is safe for concurrent use.
//
// Every method can be repeated, because workflows retry their steps. Errors from Kafka have been through
// kafka.Explain, so a tenant may be shown their reason.
type Admin struct {
	cluster  kafka.Cluster
	raw      *kgo.Client
	client   *kadm.Client
	without  []Feature
	verified atomic.Bool
	// grants bounds the calls to Grant that are under way. A broker answers a connection's requests one by one, so
	// many at once would all run out of time.
	grants *semaphore.Weighted
}

const concurrentGrants = 4

// New returns an admin that connects when first used.
// The cluster's user must be allowed to administer it, except for the features in without.
func New(cluster kafka.Cluster, without ...Feature) (*Admin, error) {
	client, err := cluster.Client()
	if err != nil {
		return nil, err
	}
	return &Admin{
		cluster: cluster,
		raw:     client,
		client:  kadm.NewClient(client),
		without: without,
		grants:  semaphore.NewWeighted(concurrentGrants),
	}, nil
}

// Close ends its connections.
func (a *Admin) Close() { a.client.Close() }

// Cluster returns how the admin logs in.
func (a *Admin) Cluster() kafka.Cluster { return a.cluster }

// Ping reports whether the cluster answers.
func (a *Admin) Ping(ctx context.Context) error {
	return kafka.Explain(a.raw.Ping(ctx))
}

// Ready is Ping that also fails until Verify has passed.
func (a *Admin) Ready(ctx context.Context) error {
	if err := a.Ping(ctx); err != nil || a.verified.Load() {
		return err
	}
	return errors.New("it has yet to show that it keeps tenants apart")
}

// Propagation is how long a change may take to reach every broker.
const Propagation = 5 * time.Second

// namesPerRequest bounds the topics whose settings one request reads or changes.
const namesPerRequest = 500

// pollFor returns the policy by which the admin waits for a change to show.
func pollFor(limit time.Duration) retry.Policy {
	return retry.Policy{Pause: 100 * time.Millisecond, For: limit}
}

// ignore returns nil in place of an error that is one of the harmless ones.
func ignore(err error, harmless ...error) error {
	for _, known := range harmless {
		if errors.Is(err, known) {
			return nil
		}
	}
	return err
}
