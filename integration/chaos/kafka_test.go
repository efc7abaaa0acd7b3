package chaos

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/integration/harness"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/integration/link"
	"github.com/headgate-cdc/headgate/internal/localstack"
)

// cluster is the brokers. Headgate reaches each through a link; the test and the brokers themselves go direct.
type cluster struct {
	t     *testing.T
	nodes []*localstack.Kafka
	links []*link.Link
	admin *kadm.Client
}

func newCluster(t *testing.T, dir string, brokers int) *cluster {
	c := &cluster{t: t, nodes: localstack.NewKafkaCluster(dir, harness.Programs(t), brokers)}
	linked := map[string]string{}
	var starting errgroup.Group
	for _, node := range c.nodes {
		linked[node.Address()] = harness.FreeAddress()
		t.Cleanup(node.Kill)
		starting.Go(func() error { return node.Start(t.Context()) })
	}
	harness.Check(t, starting.Wait())
	for _, node := range c.nodes {
		l := harness.Must(link.Open(linked[node.Address()], node.Address(), link.Kafka(linked)))(t)
		t.Cleanup(l.Close)
		c.links = append(c.links, l)
	}
	c.admin = harness.Must(kadm.NewOptClient(append(c.options(), kgo.MetadataMinAge(100*time.Millisecond))...))(t)
	t.Cleanup(c.admin.Close)
	return c
}

func (c *cluster) options() []kgo.Opt {
	return []kgo.Opt{
		kgo.SeedBrokers(c.nodes[0].Address(), c.nodes[len(c.nodes)-1].Address()),
		kgo.SASL(scram.Auth{User: localstack.KafkaAdmin, Pass: c.nodes[0].Password}.AsSha512Mechanism()),
	}
}

func (c *cluster) coordinatorOf(transactionalID string) (node *localstack.Kafka) {
	eventually(c.t, func(ctx context.Context) error {
		found := c.admin.FindTxnCoordinators(ctx, transactionalID)
		if found.Error() == nil {
			node = c.nodes[found[transactionalID].NodeID-1]
		}
		return found.Error()
	})
	return node
}

// revive returns once every partition has all its replicas in sync again.
func (c *cluster) revive(node *localstack.Kafka) {
	harness.Check(c.t, node.Start(c.t.Context()))
	eventually(c.t, func(ctx context.Context) error {
		topics, err := c.admin.ListTopicsWithInternal(ctx)
		topics.EachPartition(func(p kadm.PartitionDetail) {
			if len(p.ISR) < len(c.nodes) {
				err = errors.New(p.Topic + " lacks a replica")
			}
		})
		return err
	})
}

// requireReplicated checks that Headgate has not left its topics to the brokers' default, which is one replica.
func (c *cluster) requireReplicated() {
	eventually(c.t, func(ctx context.Context) error {
		topics, listErr := c.admin.ListTopics(ctx)
		configs, describeErr := c.admin.DescribeTopicConfigs(ctx, topics.Names()...)
		err := errors.Join(listErr, describeErr, harness.Unless(len(configs) > 0, "there is no topic"))
		for _, topic := range configs {
			inSync := slices.ContainsFunc(topic.Configs, func(s kadm.Config) bool {
				return s.Key == "min.insync.replicas" && s.MaybeValue() == strconv.Itoa(len(c.nodes)/2+1)
			})
			err = errors.Join(err, harness.Unless(inSync && topics[topic.Name].Partitions.NumReplicas() == len(c.nodes),
				"%s has too few replicas, or needs too few in sync", topic.Name))
		}
		return err
	})
}

// leftovers lists the topics, and the users with a login, an ACL or a quota.
func (c *cluster) leftovers(ctx context.Context) ([]string, error) {
	topics, topicsErr := c.admin.ListTopics(ctx)
	logins, loginsErr := c.admin.DescribeUserSCRAMs(ctx)
	acls, aclsErr := c.admin.DescribeACLs(ctx,
		kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Allow().AllowHosts().Operations())
	quotas, quotasErr := c.admin.DescribeClientQuotas(ctx, false, nil)
	var left []string
	for name := range topics {
		left = append(left, "topic "+name)
	}
	for user := range logins {
		if user != localstack.KafkaAdmin {
			left = append(left, "login "+user)
		}
	}
	for _, result := range acls {
		for _, acl := range result.Described {
			left = append(left, "ACL "+acl.Principal)
		}
	}
	for _, quota := range quotas {
		left = append(left, "quota "+quota.Entity.String())
	}
	return left, errors.Join(topicsErr, loginsErr, aclsErr, quotasErr)
}
