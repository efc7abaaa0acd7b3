package controlplane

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
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func awaitAccess(t *harness.Tenant, want ...string) {
	t.TB.Helper()
	harness.AwaitExactly(t.TB, func() []string { return accessInKafka(t) }, want...)
}

// accessInKafka lists the tenant's users, ACLs, quotas and groups.
func accessInKafka(t *harness.Tenant) (found []string) {
	t.TB.Helper()
	ctx := t.TB.Context()
	admin := harness.KafkaAdmin(t.TB)
	note := func(kind, name string) {
		if strings.HasPrefix(strings.TrimPrefix(name, "User:"), t.Name+".") {
			found = append(found, kind)
		}
	}
	for user := range harness.Must(admin.DescribeUserSCRAMs(ctx))(t.TB) {
		note("user", user)
	}
	everyACL := kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Allow().AllowHosts().Operations(
		kadm.OpAny,
	)
	for _, acl := range harness.Must(admin.DescribeACLs(ctx, everyACL))(t.TB)[0].Described {
		note("acl", acl.Principal)
	}
	for _, quota := range harness.Must(admin.DescribeClientQuotas(ctx, false, nil))(t.TB) {
		for _, value := range quota.Values {
			note(fmt.Sprintf("%s=%.0f", value.Key, value.Value), *quota.Entity[0].Name)
		}
	}
	for group := range harness.Must(admin.ListGroups(ctx))(t.TB) {
		note("group", group)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func deleteTenant(t *harness.Tenant) {
	t.TB.Helper()
	harness.Must(t.Site.Operator.DeleteTenant(t.TB.Context(), t.Name))(t.TB)
}

func awaitTenantGone(t *harness.Tenant) {
	t.TB.Helper()
	harness.Eventually(t.TB, func() error {
		now, err := t.Site.Operator.Tenant(t.TB.Context(), t.Name)
		return harness.Unless(client.StatusOf(err) == http.StatusNotFound,
			"the tenant is still %s: %s (%v)", now.State, now.Reason, err)
	})
}

func TestTenantReadsItsOwnTopicsAndNothingElse(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; INSERT INTO t VALUES (1)`)
	other := p.Site.Onboard("-eu", tenants.Overrides{})
	spec := harness.SpecFor(p.Source.URL, "t")
	spec.Topics.Delimiter = "_"
	others := other.CreateConnector(spec)
	others.Await(connectors.Streaming)
	ctx := t.Context()

	for _, pair := range [][2]*harness.Connector{{p.Connector, others}, {others, p.Connector}} {
		own, foreign := pair[0].Tenant, pair[1].Tenant
		listed := harness.Must(kadm.NewClient(own.KafkaClient()).ListTopics(ctx))(t).Names()
		if !slices.Equal(listed, append([]string{pair[0].Topic("t")}, pair[0].Status().SideTopics...)) {
			t.Errorf("%s sees %q", own.Name, listed)
		}
		for _, topic := range []string{pair[1].Topic("t"), topicsInKafka(own)[0]} {
			err := own.KafkaClient(kgo.ConsumeTopics(topic)).PollFetches(ctx).Err()
			if !errors.Is(err, kerr.TopicAuthorizationFailed) {
				t.Errorf("%s reading %s: %v", own.Name, topic, err)
			}
		}
		inGroup := func(prefix string) kgo.Fetches {
			return own.KafkaClient(kgo.ConsumeTopics(pair[0].Topic("t")), kgo.ConsumerGroup(prefix+"app")).PollFetches(ctx)
		}
		if fetches := inGroup(own.Kafka.GroupPrefix); fetches.NumRecords() != 1 {
			t.Errorf("%s in its own group: %v", own.Name, fetches.Err())
		}
		if err := inGroup(foreign.Kafka.GroupPrefix).Err(); !errors.Is(err, kerr.GroupAuthorizationFailed) {
			t.Errorf("%s in another's group: %v", own.Name, err)
		}
		err := own.KafkaClient(kgo.DisableIdempotentWrite()).ProduceSync(ctx,
			&kgo.Record{Topic: pair[0].Topic("t")}).FirstErr()
		if !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("%s writing: %v", own.Name, err)
		}
		_, err = kadm.NewClient(own.KafkaClient()).CreateTopic(ctx, 1, 1, nil, own.Kafka.TopicPrefix+"mine")
		if !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("%s making a topic: %v", own.Name, err)
		}
		requireNoAdministration(own, pair[0].Topic("t"), pair[1].Topic("t"), foreign)
	}
}

// requireNoAdministration tries what else Kafka's protocol offers, on the tenant's own topic and on another's.
func requireNoAdministration(t *harness.Tenant, own, foreign string, other *harness.Tenant) {
	t.TB.Helper()
	ctx := t.TB.Context()
	admin := kadm.NewClient(t.KafkaClient())
	for group := range harness.Must(admin.ListGroups(ctx))(t.TB) {
		if !strings.HasPrefix(group, t.Kafka.GroupPrefix) {
			t.TB.Errorf("%s sees the group %s", t.Name, group)
		}
	}
	offsets := func(topic string) kadm.Offsets {
		return kadm.Offsets{topic: {0: {Topic: topic, At: 1, LeaderEpoch: -1}}}
	}
	refused := func(what string, errs ...error) {
		if err := errors.Join(errs...); err == nil || !strings.Contains(err.Error(), "AUTHORIZATION_FAILED") {
			t.TB.Errorf("%s %s: %v", t.Name, what, err)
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
		t.TB.Errorf("%s has committed in another's topic", t.Name)
	}
	_, err := admin.FetchOffsets(ctx, other.Kafka.GroupPrefix+"app")
	refused("reading another's offsets", err)
	_, err = admin.DescribeUserSCRAMs(ctx, other.Kafka.Username)
	refused("describing a user", err)
	_, err = admin.DescribeAllLogDirs(ctx, nil)
	refused("listing sizes", err)
	_, err = admin.DescribeClientQuotas(ctx, false, nil)
	refused("listing quotas", err)
	_, _, err = t.KafkaClient(kgo.TransactionalID(topicsInKafka(t)[0])).ProducerID(ctx)
	refused("fencing its connector", err)
}

func TestDeletedTenantLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable+`; INSERT INTO t VALUES (1)`)
	p.Delete() // its topic is kept
	spec := harness.SpecFor(p.Source.URL, "t")
	spec.Name = "live"
	p.Tenant.CreateConnector(spec).Await(connectors.Streaming)
	reader := p.Tenant.KafkaClient(kgo.ConsumeTopics(p.Topic("t")), kgo.ConsumerGroup(p.Tenant.Kafka.GroupPrefix+"app"))
	harness.Check(t, reader.CommitRecords(t.Context(), reader.PollFetches(t.Context()).Records()...))
	reader.Close()
	harness.Must(p.Site.Operator.SetLimits(t.Context(), p.Tenant.Name,
		tenants.Overrides{ReadBytesPerSecond: new(tenants.MiB)}))(t)
	awaitAccess(p.Tenant, "acl", "consumer_byte_rate=1048576", "group", "producer_byte_rate=20971520", "user")

	deleteTenant(p.Tenant)
	if _, err := p.Tenant.API.Tenant(t.Context(), p.Tenant.Name); client.StatusOf(err) != http.StatusUnauthorized {
		t.Errorf("the tenant's key after its deletion: %v", err)
	}
	awaitTenantGone(p.Tenant)
	harness.AwaitExactly(t, p.Source.Leftovers)
	awaitTopics(p.Tenant)
	awaitAccess(p.Tenant)

	if successor := p.Site.NewTenant().AwaitActive(); successor.Kafka.Username == p.Tenant.Kafka.Username {
		t.Error("a new tenant of the same name has the old one's user")
	}
}

func TestTenantDeletedWhileProvisioningLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	held := site.Kafka.Inject(harness.Hold, harness.RequestsOf(kmsg.AlterUserSCRAMCredentials))
	tenant := site.NewTenant()
	held.AwaitHit(t)
	deleteTenant(tenant)
	site.Kafka.Heal()
	awaitTenantGone(tenant)
	awaitAccess(tenant)
}

func TestTenantIsNotGivenTopicsThatWereThereBefore(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	harness.Must(harness.KafkaAdmin(t).CreateTopic(t.Context(), 1, 1, nil, site.ID+".payroll"))(t)
	tenant := site.NewTenant()
	harness.Eventually(t, func() error {
		now := harness.Must(site.Operator.Tenant(t.Context(), tenant.Name))(t)
		return harness.Unless(now.State == tenants.Provisioning && strings.Contains(now.Reason, "already has topics"),
			"the tenant is %+v", now)
	})
	awaitAccess(tenant)
	deleteTenant(tenant)
	awaitTenantGone(tenant)
	awaitTopics(tenant, site.ID+".payroll")
}
