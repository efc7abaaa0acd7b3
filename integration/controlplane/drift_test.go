package controlplane

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestDriftIsPutBack(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	ctx := t.Context()
	admin := harness.KafkaAdmin(t)
	reader := p.Tenant.Kafka.Username
	writer := harness.Query[string](p.Site.Control, `SELECT username FROM kafka_users WHERE role = 'writer'`)
	topics := topicsInKafka(p.Tenant)
	aclsOf := func(user string) *kadm.ACLBuilder {
		return kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Allow("User:" +
			user).AllowHosts().Operations(kadm.OpAny)
	}
	state := func() []string {
		found := accessInKafka(p.Tenant)
		for _, user := range []string{reader, writer} {
			found = append(found, fmt.Sprint(user, harness.Must(admin.DescribeUserSCRAMs(ctx, user))(t)[user].CredInfos))
			for _, acl := range harness.Must(admin.DescribeACLs(ctx, aclsOf(user)))(t)[0].Described {
				found = append(found, fmt.Sprint(acl))
			}
		}
		for _, topic := range harness.Must(admin.DescribeTopicConfigs(ctx, topics...))(t) {
			for _, config := range topic.Configs {
				found = append(found, topic.Name+config.Key+config.MaybeValue())
			}
		}
		slices.Sort(found)
		return found
	}
	set := func(topic, name, value string) func() {
		return func() {
			harness.Must(admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: name, Value: &value}}, topic))(t)
		}
	}
	before := state()
	p.Site.RunWorkflows(harness.DriftSchedule)

	var told []string
	for _, harm := range []struct {
		do   func()
		told string
	}{
		{func() { harness.Must(admin.DeleteACLs(ctx, aclsOf(writer)))(t) }, "ACLs of the Kafka user " + writer},
		{func() {
			harness.Must(admin.CreateACLs(ctx, kadm.NewACLs().Topics("payroll").Operations(kadm.OpRead).Allow("User:"+
				reader).ResourcePatternType(kadm.ACLPatternLiteral)))(t)
		}, "ACLs of the Kafka user " + reader},
		{func() {
			harness.Must(admin.AlterUserSCRAMs(ctx, []kadm.DeleteSCRAM{{User: reader, Mechanism: kadm.ScramSha512}}, nil))(t)
		}, reader + " was removed"},
		{func() {
			harness.Must(admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
				Entity: kadm.ClientQuotaEntity{{Type: "user", Name: &reader}},
				Ops:    []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Remove: true}},
			}}))(t)
		}, "quota of the Kafka user " + reader},
		{set(p.Topic("t"), "retention.bytes", "1000000"), "retention.bytes = 1000000, not -1"},
		{set(topics[0], "cleanup.policy", "delete"), "cleanup.policy = delete, not compact"},
	} {
		harm.do()
		harness.Eventually(t, func() error {
			return harness.Unless(!slices.Equal(state(), before), "the harm does not show")
		})
		p.Site.RunWorkflows(harness.DriftSchedule)
		p.Tenant.AwaitSettled()
		harness.AwaitExactly(t, state, before...)
		told = append(told, harm.told)
		p.Tenant.RequireActivity(tenants.DriftFound, told...)
	}
	p.Deliver(1)
	harness.RequireChanges(t, p.Records("t"), "c1")
}

func TestDeletedTopicOfAPausedConnectorIsAGapAndIsNotMadeAgain(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable)
	spec := harness.SpecFor(p.Source.URL, "t")
	spec.Name = "old"
	old := p.Tenant.CreateConnector(spec)
	old.Await(connectors.Streaming)
	old.Delete()
	old.AwaitGone()
	p.Pause()

	harness.Check(t,
		harness.Must(harness.KafkaAdmin(t).DeleteTopics(t.Context(), p.Topic("t"), old.Topic("t")))(t).Error())
	harness.Eventually(t, func() error {
		return harness.Unless(len(topicsInKafka(p.Tenant)) == 2, "the topics are still listed")
	})
	p.Site.RunWorkflows(harness.DriftSchedule)
	p.Await(connectors.NeedsCopy, p.Topic("t"), "was deleted")
	p.Tenant.RequireActivity(tenants.DriftFound, "kept topic "+old.Topic("t"))
	p.Tenant.SetLimits(tenants.Overrides{Retention: new(tenants.Day)})
	if left := topicsInKafka(p.Tenant); slices.Contains(left, p.Topic("t")) || slices.Contains(left, old.Topic("t")) {
		t.Errorf("Kafka has %q", left)
	}

	p.Source.Exec(`INSERT INTO t VALUES (1)`)
	p.Resnapshot()
	harness.RequireChanges(t, p.Records("t"), "t r1")
}
