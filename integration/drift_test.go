package integration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestDriftIsPutBack(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	ctx, admin, reader := t.Context(), kafkaAdmin(t), p.tenant.Kafka.Username
	writer := query[string](p.site.control, `SELECT username FROM kafka_users WHERE role = 'writer'`)
	topics := p.tenant.topicsInKafka()
	aclsOf := func(user string) *kadm.ACLBuilder {
		return kadm.NewACLs().AnyResource().ResourcePatternType(kadm.ACLPatternAny).Allow("User:" + user).AllowHosts().Operations(kadm.OpAny)
	}
	state := func() []string {
		found := p.tenant.accessInKafka()
		for _, user := range []string{reader, writer} {
			found = append(found, fmt.Sprint(user, must(admin.DescribeUserSCRAMs(ctx, user))(t)[user].CredInfos))
			for _, acl := range must(admin.DescribeACLs(ctx, aclsOf(user)))(t)[0].Described {
				found = append(found, fmt.Sprint(acl))
			}
		}
		for _, topic := range must(admin.DescribeTopicConfigs(ctx, topics...))(t) {
			for _, config := range topic.Configs {
				found = append(found, topic.Name+config.Key+config.MaybeValue())
			}
		}
		slices.Sort(found)
		return found
	}
	set := func(topic, name, value string) func() {
		return func() { must(admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: name, Value: &value}}, topic))(t) }
	}
	before := state()
	p.site.run(drift)

	var told []string
	for _, harm := range []struct {
		do   func()
		told string
	}{
		{func() { must(admin.DeleteACLs(ctx, aclsOf(writer)))(t) }, "ACLs of the Kafka user " + writer},
		{func() {
			must(admin.CreateACLs(ctx, kadm.NewACLs().Topics("payroll").Operations(kadm.OpRead).Allow("User:"+reader).ResourcePatternType(kadm.ACLPatternLiteral)))(t)
		}, "ACLs of the Kafka user " + reader},
		{func() {
			must(admin.AlterUserSCRAMs(ctx, []kadm.DeleteSCRAM{{User: reader, Mechanism: kadm.ScramSha512}}, nil))(t)
		}, reader + " was removed"},
		{func() {
			must(admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
				Entity: kadm.ClientQuotaEntity{{Type: "user", Name: &reader}}, Ops: []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Remove: true}},
			}}))(t)
		}, "quota of the Kafka user " + reader},
		{set(p.topic("t"), "retention.bytes", "1000000"), "retention.bytes = 1000000, not -1"},
		{set(topics[0], "cleanup.policy", "delete"), "cleanup.policy = delete, not compact"},
	} {
		harm.do()
		eventually(t, func() error { return unless(!slices.Equal(state(), before), "the harm does not show") })
		p.site.run(drift)
		p.tenant.awaitSettled()
		awaitExactly(t, state, before...)
		told = append(told, harm.told)
		p.tenant.requireTold(tenants.DriftFound, told...)
	}
	p.deliver(1)
	requireStory(t, p.records("t"), "c1")
}

func TestDeletedTopicOfAPausedConnectorIsAGapAndIsNotMadeAgain(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable)
	spec := specFor(p.source.url, "t")
	spec.Name = "old"
	old := p.tenant.connect(spec)
	old.await(connectors.Streaming)
	old.delete()
	old.awaitGone()
	p.pause()

	check(t, must(kafkaAdmin(t).DeleteTopics(t.Context(), p.topic("t"), old.topic("t")))(t).Error())
	eventually(t, func() error { return unless(len(p.tenant.topicsInKafka()) == 2, "the topics are still listed") })
	p.site.run(drift)
	p.await(connectors.NeedsCopy, p.topic("t"), "was deleted")
	p.tenant.requireTold(tenants.DriftFound, "kept topic "+old.topic("t"))
	p.tenant.setLimits(tenants.Overrides{Retention: new(tenants.Day)})
	if left := p.tenant.topicsInKafka(); slices.Contains(left, p.topic("t")) || slices.Contains(left, old.topic("t")) {
		t.Errorf("Kafka has %q", left)
	}

	p.source.exec(`INSERT INTO t VALUES (1)`)
	p.copyAnew()
	requireStory(t, p.records("t"), "t r1")
}
