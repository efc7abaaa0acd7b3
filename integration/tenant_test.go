package integration

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// accessInKafka lists the tenant's users, ACLs, quotas and groups.
func (t *tenant) accessInKafka() (found []string) {
	t.tb.Helper()
	ctx, admin := t.tb.Context(), kafkaAdmin(t.tb)
	note := func(kind, name string) {
		if strings.HasPrefix(strings.TrimPrefix(name, "User:"), t.Name+".") {
			found = append(found, kind)
		}
	}
	for user := range must(admin.DescribeUserSCRAMs(ctx))(t.tb) {
		note("user", user)
	}
	everyACL := kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Allow().AllowHosts().Operations(kadm.OpAny)
	for _, acl := range must(admin.DescribeACLs(ctx, everyACL))(t.tb)[0].Described {
		note("acl", acl.Principal)
	}
	for _, quota := range must(admin.DescribeClientQuotas(ctx, false, nil))(t.tb) {
		for _, value := range quota.Values {
			note(fmt.Sprintf("%s=%.0f", value.Key, value.Value), *quota.Entity[0].Name)
		}
	}
	for group := range must(admin.ListGroups(ctx))(t.tb) {
		note("group", group)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func (t *tenant) delete() {
	t.tb.Helper()
	must(t.site.operator.DeleteTenant(t.tb.Context(), t.Name))(t.tb)
}

func (t *tenant) awaitGone() {
	t.tb.Helper()
	eventually(t.tb, func() error {
		now, err := t.site.operator.Tenant(t.tb.Context(), t.Name)
		return unless(client.StatusOf(err) == http.StatusNotFound, "the tenant is still %s: %s (%v)", now.State, now.Reason, err)
	})
}

func TestTenantReadsItsOwnTopicsAndNothingElse(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable+`; INSERT INTO t VALUES (1)`)
	other := p.site.onboard("-eu", tenants.Overrides{})
	spec := specFor(p.source.url, "t")
	spec.Topics.Delimiter = "_"
	others := other.connect(spec)
	others.await(connectors.Streaming)
	ctx := t.Context()

	for _, pair := range [][2]*connector{{p.connector, others}, {others, p.connector}} {
		own, foreign := pair[0].tenant, pair[1].tenant
		if listed := must(kadm.NewClient(own.kafkaClient()).ListTopics(ctx))(t).Names(); !slices.Equal(listed, append([]string{pair[0].topic("t")}, pair[0].status().SideTopics...)) {
			t.Errorf("%s sees %q", own.Name, listed)
		}
		for _, topic := range []string{pair[1].topic("t"), own.topicsInKafka()[0]} {
			if err := own.kafkaClient(kgo.ConsumeTopics(topic)).PollFetches(ctx).Err(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
				t.Errorf("%s reading %s: %v", own.Name, topic, err)
			}
		}
		inGroup := func(prefix string) kgo.Fetches {
			return own.kafkaClient(kgo.ConsumeTopics(pair[0].topic("t")), kgo.ConsumerGroup(prefix+"app")).PollFetches(ctx)
		}
		if fetches := inGroup(own.Kafka.GroupPrefix); fetches.NumRecords() != 1 {
			t.Errorf("%s in its own group: %v", own.Name, fetches.Err())
		}
		if err := inGroup(foreign.Kafka.GroupPrefix).Err(); !errors.Is(err, kerr.GroupAuthorizationFailed) {
			t.Errorf("%s in another's group: %v", own.Name, err)
		}
		if err := own.kafkaClient(kgo.DisableIdempotentWrite()).ProduceSync(ctx, &kgo.Record{Topic: pair[0].topic("t")}).FirstErr(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("%s writing: %v", own.Name, err)
		}
		if _, err := kadm.NewClient(own.kafkaClient()).CreateTopic(ctx, 1, 1, nil, own.Kafka.TopicPrefix+"mine"); !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("%s making a topic: %v", own.Name, err)
		}
		own.requireNoAdministration(pair[0].topic("t"), pair[1].topic("t"), foreign)
	}
}

// requireNoAdministration tries what else Kafka's protocol offers, on the tenant's own topic and on another's.
func (t *tenant) requireNoAdministration(own, foreign string, other *tenant) {
	t.tb.Helper()
	ctx, admin := t.tb.Context(), kadm.NewClient(t.kafkaClient())
	for group := range must(admin.ListGroups(ctx))(t.tb) {
		if !strings.HasPrefix(group, t.Kafka.GroupPrefix) {
			t.tb.Errorf("%s sees the group %s", t.Name, group)
		}
	}
	offsets := func(topic string) kadm.Offsets {
		return kadm.Offsets{topic: {0: {Topic: topic, At: 1, LeaderEpoch: -1}}}
	}
	refused := func(what string, errs ...error) {
		if err := errors.Join(errs...); err == nil || !strings.Contains(err.Error(), "AUTHORIZATION_FAILED") {
			t.tb.Errorf("%s %s: %v", t.Name, what, err)
		}
	}
	for _, topic := range []string{own, foreign} {
		_, err := admin.DeleteTopic(ctx, topic)
		refused("deleting "+topic, err)
		trimmed, err := admin.DeleteRecords(ctx, offsets(topic))
		refused("trimming "+topic, err, trimmed.Error())
		grown, err := admin.CreatePartitions(ctx, 1, topic)
		refused("adding partitions to "+topic, err, grown.Error())
		altered, err := admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new("-1")}}, topic)
		for _, result := range altered {
			err = result.Err
		}
		refused("configuring "+topic, err)
	}
	if admin.CommitAllOffsets(ctx, t.Kafka.GroupPrefix+"spy", offsets(foreign)) == nil {
		t.tb.Errorf("%s has committed in another's topic", t.Name)
	}
	_, err := admin.FetchOffsets(ctx, other.Kafka.GroupPrefix+"app")
	refused("reading another's offsets", err)
	_, err = admin.DescribeUserSCRAMs(ctx, other.Kafka.Username)
	refused("describing a user", err)
	_, err = admin.DescribeAllLogDirs(ctx, nil)
	refused("listing sizes", err)
	_, err = admin.DescribeClientQuotas(ctx, false, nil)
	refused("listing quotas", err)
	_, _, err = t.kafkaClient(kgo.TransactionalID(t.topicsInKafka()[0])).ProducerID(ctx)
	refused("fencing its connector", err)
}

func TestDeletedTenantLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable+`; INSERT INTO t VALUES (1)`)
	p.delete() // its topic is kept
	spec := specFor(p.source.url, "t")
	spec.Name = "live"
	p.tenant.connect(spec).await(connectors.Streaming)
	reader := p.tenant.kafkaClient(kgo.ConsumeTopics(p.topic("t")), kgo.ConsumerGroup(p.tenant.Kafka.GroupPrefix+"app"))
	check(t, reader.CommitRecords(t.Context(), reader.PollFetches(t.Context()).Records()...))
	reader.Close()
	must(p.site.operator.SetLimits(t.Context(), p.tenant.Name, tenants.Overrides{ReadBytesPerSecond: new(tenants.MiB)}))(t)
	awaitExactly(t, p.tenant.accessInKafka, "acl", "consumer_byte_rate=1048576", "group", "producer_byte_rate=20971520", "user")

	p.tenant.delete()
	if _, err := p.tenant.api.Tenant(t.Context(), p.tenant.Name); client.StatusOf(err) != http.StatusUnauthorized {
		t.Errorf("the tenant's key after its deletion: %v", err)
	}
	p.tenant.awaitGone()
	awaitExactly(t, p.source.leftovers)
	awaitExactly(t, p.tenant.topicsInKafka)
	awaitExactly(t, p.tenant.accessInKafka)

	if successor := p.site.newTenant().awaitActive(); successor.Kafka.Username == p.tenant.Kafka.Username {
		t.Error("a new tenant of the same name has the old one's user")
	}
}

func TestTenantDeletedWhileProvisioningLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	held := site.kafka.inject(hold, requestsOf(kmsg.AlterUserSCRAMCredentials))
	tenant := site.newTenant()
	held.awaitHit(t)
	tenant.delete()
	site.kafka.heal()
	tenant.awaitGone()
	awaitExactly(t, tenant.accessInKafka)
}

func TestTenantIsNotGivenTopicsThatWereThereBefore(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	must(kafkaAdmin(t).CreateTopic(t.Context(), 1, 1, nil, site.id+".payroll"))(t)
	tenant := site.newTenant()
	eventually(t, func() error {
		now := must(site.operator.Tenant(t.Context(), tenant.Name))(t)
		return unless(now.State == tenants.Provisioning && strings.Contains(now.Reason, "already has topics"), "the tenant is %+v", now)
	})
	awaitExactly(t, tenant.accessInKafka)
	tenant.delete()
	tenant.awaitGone()
	awaitExactly(t, tenant.topicsInKafka, site.id+".payroll")
}
