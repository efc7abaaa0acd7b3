// Package broker administers Kafka: users, ACLs, quotas, topics and groups. Every method can be
// repeated, and errors leave it as kafka.Explain makes them.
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
)

// Admin is safe for concurrent use.
type Admin struct {
	cluster  kafka.Cluster
	raw      *kgo.Client
	client   *kadm.Client
	without  []Feature
	verified atomic.Bool
	// grants bounds those under way. A broker takes a connection's requests one by one, so many at once would all run out of time.
	grants *semaphore.Weighted
}

// New takes a cluster whose user may administer it, but for the features in without. It connects when first used.
func New(cluster kafka.Cluster, without ...Feature) (*Admin, error) {
	client, err := cluster.Client()
	if err != nil {
		return nil, err
	}
	return &Admin{cluster: cluster, raw: client, client: kadm.NewClient(client), without: without, grants: semaphore.NewWeighted(4)}, nil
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

// Eventually repeats check until it passes, or for patience, and returns its last error.
func Eventually(ctx context.Context, patience time.Duration, check func() error) error {
	deadline := time.After(patience)
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-deadline:
			return err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// unless returns nil in place of an error that says the work is done already.
func unless(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
