package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
	"github.com/headgate-cdc/headgate/tenants"
)

// Groups lists the consumer groups whose names begin with prefix.
func (a *Admin) Groups(ctx context.Context, prefix string) ([]string, error) {
	listed, err := a.client.ListGroups(ctx)
	if err != nil {
		return nil, kafka.Explain(fmt.Errorf("list groups: %w", err))
	}
	return slices.DeleteFunc(listed.Groups(), func(group string) bool { return !strings.HasPrefix(group, prefix) }), nil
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
			return connectors.Retry(
				"The consumer group %q still has members. They leave when their sessions time out.",
				result.Group,
			)
		}
		err = errors.Join(err, ignore(result.Err, kerr.GroupIDNotFound))
	}
	return kafka.Explain(err)
}

// Reader is a consumer group's position in one partition.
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
		return nil, kafka.Explain(fmt.Errorf("list groups: %w", err))
	}
	assigned, err := a.assignments(ctx, listed)
	if err != nil {
		return nil, kafka.Explain(fmt.Errorf("describe groups: %w", err))
	}
	readers := map[Partition][]Reader{}
	for group, fetched := range a.client.FetchManyOffsets(ctx, listed.Groups()...) {
		if err := ignore(fetched.Err, kerr.GroupIDNotFound); err != nil {
			return nil, kafka.Explain(fmt.Errorf("fetch offsets: %w", err))
		}
		uncommitted := assigned[group]
		fetched.Fetched.Each(func(o kadm.OffsetResponse) {
			// An offset that cannot be read counts as 0, so that nothing is taken for read.
			if o.Err == nil && o.At < 0 {
				return
			}
			p := Partition{o.Topic, o.Partition}
			readers[p] = append(readers[p], Reader{Group: group, Offset: max(o.At, 0), Committed: true})
			delete(uncommitted[o.Topic], o.Partition)
		})
		uncommitted.Each(func(topic string, number int32) {
			p := Partition{topic, number}
			readers[p] = append(readers[p], Reader{Group: group})
		})
	}
	return readers, nil
}

// listAllGroups fails rather than leave a group out, as brokers silently do while its coordinator has no leader or
// moves. It lists the groups twice, and checks that no coordinator has changed from before the first to after the
// second.
func (a *Admin) listAllGroups(ctx context.Context) (kadm.ListedGroups, error) {
	before, err := a.coordinatorEpochs(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := a.client.ListGroups(ctx)
	if err != nil {
		return nil, err
	}
	// This gives the brokers time to hear of a move that is under way.
	if !retry.Sleep(ctx, time.Second) {
		return nil, ctx.Err()
	}
	again, err := a.client.ListGroups(ctx)
	if err != nil {
		return nil, err
	}
	after, err := a.coordinatorEpochs(ctx)
	if err != nil {
		return nil, err
	}
	if !maps.Equal(before, after) {
		return nil, errCoordinators
	}
	maps.Copy(listed, again)
	return listed, nil
}

var errCoordinators = connectors.Retry("Kafka's group coordinators are moving, so it is not known who has read what.")

// coordinatorEpochs returns the leader epoch of each partition of the offsets topic, whose leaders coordinate groups.
func (a *Admin) coordinatorEpochs(ctx context.Context) (map[int32]int32, error) {
	metadata, err := a.describeOffsetsTopic(ctx)
	if err != nil {
		return nil, err
	}
	epochs := map[int32]int32{}
	for _, topic := range metadata.Topics {
		for _, partition := range topic.Partitions {
			if partition.Leader < 0 {
				return nil, errCoordinators
			}
			epochs[partition.Partition] = partition.LeaderEpoch
		}
	}
	return epochs, nil
}

// assignments returns what each group's members read, under either of Kafka's two group protocols.
func (a *Admin) assignments(ctx context.Context, listed kadm.ListedGroups) (map[string]kadm.TopicsSet, error) {
	classic, modern := activeGroups(listed)
	assigned := map[string]kadm.TopicsSet{}
	if len(classic) > 0 {
		described, err := a.client.DescribeGroups(ctx, classic...)
		if err != nil {
			return nil, err
		}
		for name, group := range described {
			if err := ignore(group.Err, kerr.GroupIDNotFound); err != nil {
				return nil, err
			}
			assigned[name] = group.AssignedPartitions()
		}
	}
	if len(modern) > 0 {
		described, err := a.client.DescribeConsumerGroups(ctx, modern...)
		if err != nil {
			return nil, err
		}
		for name, group := range described {
			if err := ignore(group.Err, kerr.GroupIDNotFound); err != nil {
				return nil, err
			}
			assigned[name] = group.AssignedPartitions()
		}
	}
	return assigned, nil
}

// activeGroups names the consumer groups that have members, by their protocol.
func activeGroups(listed kadm.ListedGroups) (classic, modern []string) {
	for name, group := range listed {
		if group.State == "Empty" {
			continue
		}
		switch strings.ToLower(group.GroupType) {
		case "consumer":
			modern = append(modern, name)
		case "classic", "":
			classic = append(classic, name)
		}
	}
	return classic, modern
}

const mostGroups = 500

// Lags returns the first 500 of the groups that owns accepts, each with its lag on the namespace's topics.
func (a *Admin) Lags(ctx context.Context, ns tenants.Namespace, owns func(group string) bool) ([]tenants.Group, error) {
	listed, err := a.client.ListGroups(ctx)
	if err != nil {
		return nil, kafka.Explain(fmt.Errorf("list groups: %w", err))
	}
	names := slices.DeleteFunc(listed.Groups(), func(group string) bool { return !owns(group) })
	names = names[:min(len(names), mostGroups)]
	if len(names) == 0 {
		return []tenants.Group{}, nil
	}
	fetched := a.client.FetchManyOffsets(ctx, names...)
	topics := fetched.CommittedPartitions().Topics()
	topics = slices.DeleteFunc(topics, func(topic string) bool { return !ns.HoldsTopic(topic) })
	starts, ends, err := a.readableRanges(ctx, topics)
	if err != nil {
		return nil, err
	}

	groups := make([]tenants.Group, len(names))
	for i, name := range names {
		lags := map[string]int64{}
		fetched[name].Fetched.Each(func(o kadm.OffsetResponse) {
			if o.At < 0 || !ns.HoldsTopic(o.Topic) {
				return
			}
			// A partition ends in a transaction marker, whose offset no consumer commits.
			p := Partition{o.Topic, o.Partition}
			lags[o.Topic] += max(ends[p]-max(o.At, starts[p])-1, 0)
		})
		group := tenants.Group{Name: name, Active: listed[name].State != "Empty", Topics: []tenants.TopicLag{}}
		for _, topic := range slices.Sorted(maps.Keys(lags)) {
			group.Lag += lags[topic]
			group.Topics = append(group.Topics, tenants.TopicLag{Topic: topic, Lag: lags[topic]})
		}
		groups[i] = group
	}
	return groups, nil
}
