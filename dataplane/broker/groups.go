package broker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/tenants"
)

// Groups lists the consumer groups whose names begin with prefix.
func (a *Admin) Groups(ctx context.Context, prefix string) ([]string, error) {
	listed, err := a.client.ListGroups(ctx)
	return slices.DeleteFunc(listed.Groups(), func(group string) bool { return !strings.HasPrefix(group, prefix) }), kafka.Explain(err)
}

// DeleteGroups deletes the consumer groups whose names begin with prefix.
func (a *Admin) DeleteGroups(ctx context.Context, prefix string) error {
	groups, err := a.Groups(ctx, prefix)
	if err != nil || len(groups) == 0 {
		return err
	}
	results, err := a.client.DeleteGroups(ctx, groups...)
	for _, result := range results {
		if errors.Is(result.Err, kerr.NonEmptyGroup) {
			return connectors.Retry("The consumer group %q still has members. They leave when their sessions time out.", result.Group)
		}
		err = errors.Join(err, unless(result.Err, kerr.GroupIDNotFound))
	}
	return kafka.Explain(err)
}

// Reader is a consumer group's place in one partition.
type Reader struct {
	Group string
	// Offset is 0 for a group that has been assigned the partition and has yet to commit. Kafka does
	// not check an assignment: any tenant's group can claim any partition.
	Offset    int64
	Committed bool
}

// Readers returns the consumer groups of every partition of the cluster.
func (a *Admin) Readers(ctx context.Context) (map[Partition][]Reader, error) {
	listed, err := a.listAllGroups(ctx)
	if err != nil {
		return nil, kafka.Explain(err)
	}
	assigned, err := a.assignments(ctx, listed)
	readers := map[Partition][]Reader{}
	for group, fetched := range a.client.FetchManyOffsets(ctx, listed.Groups()...) {
		err = errors.Join(err, unless(fetched.Err, kerr.GroupIDNotFound))
		fetched.Fetched.Each(func(o kadm.OffsetResponse) {
			if p := (Partition{o.Topic, o.Partition}); o.Err != nil || o.At >= 0 {
				readers[p] = append(readers[p], Reader{group, max(o.At, 0), true})
				delete(assigned[group][o.Topic], o.Partition)
			}
		})
		assigned[group].Each(func(topic string, number int32) {
			readers[Partition{topic, number}] = append(readers[Partition{topic, number}], Reader{Group: group})
		})
	}
	return readers, kafka.Explain(err)
}

// listAllGroups fails rather than leave a group out, as brokers silently do while its coordinator has no leader or moves.
func (a *Admin) listAllGroups(ctx context.Context) (kadm.ListedGroups, error) {
	before, beforeErr := a.coordinatorEpochs(ctx)
	listed, firstErr := a.client.ListGroups(ctx)
	select { // for a broker to hear of a move that is under way
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
	again, secondErr := a.client.ListGroups(ctx)
	after, afterErr := a.coordinatorEpochs(ctx)
	if err := cmp.Or(beforeErr, firstErr, secondErr, afterErr); err != nil {
		return nil, err
	}
	if !maps.Equal(before, after) {
		return nil, errCoordinators
	}
	maps.Copy(listed, again)
	return listed, nil
}

var errCoordinators = connectors.Retry("Kafka's group coordinators are moving, so it is not known who has read what.")

func (a *Admin) coordinatorEpochs(ctx context.Context) (map[int32]int32, error) {
	metadata, err := a.describeOffsetsTopic(ctx)
	if err != nil {
		return nil, err
	}
	epochs := map[int32]int32{}
	for _, topic := range metadata.Topics {
		for _, partition := range topic.Partitions {
			if epochs[partition.Partition] = partition.LeaderEpoch; partition.Leader < 0 {
				return nil, errCoordinators
			}
		}
	}
	return epochs, nil
}

// assignments returns what each group's members read, under either of Kafka's two group protocols.
func (a *Admin) assignments(ctx context.Context, listed kadm.ListedGroups) (map[string]kadm.TopicsSet, error) {
	var classic, modern []string
	for name, group := range listed {
		switch kind := strings.ToLower(group.GroupType); {
		case group.State == "Empty":
		case kind == "consumer":
			modern = append(modern, name)
		case kind == "classic" || kind == "":
			classic = append(classic, name)
		}
	}
	assigned := map[string]kadm.TopicsSet{}
	if len(classic) > 0 {
		described, err := a.client.DescribeGroups(ctx, classic...)
		if err != nil {
			return nil, err
		}
		for name, group := range described {
			if assigned[name] = group.AssignedPartitions(); unless(group.Err, kerr.GroupIDNotFound) != nil {
				return nil, group.Err
			}
		}
	}
	if len(modern) > 0 {
		described, err := a.client.DescribeConsumerGroups(ctx, modern...)
		if err != nil {
			return nil, err
		}
		for name, group := range described {
			if assigned[name] = group.AssignedPartitions(); unless(group.Err, kerr.GroupIDNotFound) != nil {
				return nil, group.Err
			}
		}
	}
	return assigned, nil
}

const mostGroups = 500

// Lags returns the first of the groups that owns accepts, each with its lag on the namespace's topics.
func (a *Admin) Lags(ctx context.Context, ns tenants.Namespace, owns func(group string) bool) ([]tenants.Group, error) {
	listed, err := a.client.ListGroups(ctx)
	names := slices.DeleteFunc(listed.Groups(), func(group string) bool { return !owns(group) })
	if names = names[:min(len(names), mostGroups)]; err != nil || len(names) == 0 {
		return []tenants.Group{}, kafka.Explain(err)
	}
	fetched := a.client.FetchManyOffsets(ctx, names...)
	topics := slices.DeleteFunc(fetched.CommittedPartitions().Topics(), func(topic string) bool { return !ns.HoldsTopic(topic) })
	starts, startErr := a.Starts(ctx, topics)
	ends, endErr := listOffsets(ctx, topics, a.client.ListCommittedOffsets)

	groups := make([]tenants.Group, len(names))
	for i, name := range names {
		lags := map[string]int64{}
		fetched[name].Fetched.Each(func(o kadm.OffsetResponse) {
			if p := (Partition{o.Topic, o.Partition}); o.At >= 0 && ns.HoldsTopic(o.Topic) {
				lags[o.Topic] += max(ends[p]-max(o.At, starts[p])-1, 0) // a partition ends in a marker, which no one commits
			}
		})
		groups[i] = tenants.Group{Name: name, Active: listed[name].State != "Empty", Topics: []tenants.TopicLag{}}
		for _, topic := range slices.Sorted(maps.Keys(lags)) {
			groups[i].Lag, groups[i].Topics = groups[i].Lag+lags[topic], append(groups[i].Topics, tenants.TopicLag{Topic: topic, Lag: lags[topic]})
		}
	}
	return groups, cmp.Or(startErr, endErr)
}
