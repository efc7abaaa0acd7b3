// Package broker administers Kafka: users, ACLs, quotas, topics and groups. Every method can be
// repeated, and errors leave it as kafka.Explain makes them.
package broker

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
)

// Admin is safe for concurrent use.
type Admin struct {
	cluster kafka.Cluster
	client  *kadm.Client
}

// New takes a cluster whose user may administer it. It connects when first used.
func New(cluster kafka.Cluster) (*Admin, error) {
	client, err := cluster.Client()
	if err != nil {
		return nil, err
	}
	return &Admin{cluster: cluster, client: kadm.NewClient(client)}, nil
}

// Close ends its connections.
func (a *Admin) Close() { a.client.Close() }

// Cluster returns how the admin logs in.
func (a *Admin) Cluster() kafka.Cluster { return a.cluster }

// Ping reports whether the cluster answers.
func (a *Admin) Ping(ctx context.Context) error {
	_, err := a.client.DescribeUserSCRAMs(ctx, a.cluster.User)
	return kafka.Explain(err)
}

// eventually repeats check for a few seconds, the time that a change takes to reach every broker.
func eventually(ctx context.Context, check func() error) error {
	deadline := time.After(5 * time.Second)
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return kafka.Explain(err)
		case <-deadline:
			return kafka.Explain(err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// except returns nil in place of an error that says the work is done already.
func except(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
