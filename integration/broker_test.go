package integration

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/tenants"
)

// makeLogin makes a Kafka user as an operator would, outside Headgate.
func (s *site) makeLogin(suffix string) tenants.Login {
	s.tb.Helper()
	login := tenants.Login{Username: "msk-" + s.id + suffix, Password: `a "long" $` + secret.NewPassword()}
	s.secrets = append(s.secrets, login.Password)
	upsert := kadm.UpsertSCRAM{User: login.Username, Password: login.Password, Mechanism: kadm.ScramSha512, Iterations: 4096}
	check(s.tb, must(kafkaAdmin(s.tb).AlterUserSCRAMs(s.tb.Context(), nil, []kadm.UpsertSCRAM{upsert}))(s.tb).Error())
	eventually(s.tb, func() error { return kafkaClient(s.tb, login.Username, login.Password).Ping(s.tb.Context()) })
	return login
}

// allow returns once the broker has the ACL.
func allow(tb testing.TB, user string, acl *kadm.ACLBuilder) (revoke func()) {
	tb.Helper()
	admin := kafkaAdmin(tb)
	acl = acl.Allow("User:" + user).AllowHosts("*").ResourcePatternType(kadm.ACLPatternLiteral)
	await := func(count int) {
		eventually(tb, func() error {
			return unless(len(must(admin.DescribeACLs(tb.Context(), acl))(tb)[0].Described) == count, "the ACL has not changed")
		})
	}
	must(admin.CreateACLs(tb.Context(), acl))(tb)
	await(1)
	return func() {
		must(admin.DeleteACLs(tb.Context(), acl))(tb)
		await(0)
	}
}

func (s *site) requireServerRefuses(env []string, words ...string) {
	s.tb.Helper()
	server := s.start("server", append(env, "HEADGATE_LISTEN=127.0.0.1:0")...)
	server.awaitLog(s.tb, "headgate: ")
	<-server.Done()
	if !containsAll(server.log(), words...) {
		s.tb.Errorf("the server said %s", server.log())
	}
}

// Not parallel: it opens the broker that all tests share.
func TestServerRefusesAKafkaThatCannotKeepTenantsApart(t *testing.T) {
	site := newSite(t)
	site.newTenant().awaitActive()
	weak := site.makeLogin("")
	asWeak := []string{"HEADGATE_KAFKA_USER=" + weak.Username, "HEADGATE_KAFKA_PASSWORD=" + weak.Password}
	site.requireServerRefuses(asWeak, "users (CLUSTER_AUTHORIZATION_FAILED", "acls (", "quotas (", "sizes (", "--kafka-without")
	site.requireServerRefuses([]string{"HEADGATE_KAFKA_PASSWORD=wrong"}, "check --kafka-user and --kafka-password")
	site.requireServerRefuses([]string{"HEADGATE_KAFKA_WITHOUT=acls"}, "--kafka-without", "needs users")

	defer allow(t, "*", kadm.NewACLs().Groups("*").Operations(kadm.OpRead))()
	site.requireServerRefuses(nil, "a user without ACLs reach groups of any name", "User:*")
	defer allow(t, "*", kadm.NewACLs().Topics("*").Operations(kadm.OpRead))()
	site.requireServerRefuses(nil, "a user without ACLs reach", "topics")
}

func TestSuppliedLoginsAreCheckedGivenRightsAndLeftInPlace(t *testing.T) {
	t.Parallel()
	site, source := newSite(t, "HEADGATE_KAFKA_WITHOUT=users"), newSource(t, simpleTable+`; INSERT INTO t VALUES (1)`)
	ctx, worker := t.Context(), site.startWorker()
	_, err := site.operator.CreateTenant(ctx, tenants.Request{Name: site.id})
	requireProblem(t, err, http.StatusUnprocessableEntity, "kafka: Headgate cannot make users")

	reader, writer := site.makeLogin("-reader"), site.makeLogin("-writer")
	narrow := allow(t, reader.Username, kadm.NewACLs().Topics("*").Operations(kadm.OpRead))
	request := tenants.Request{Name: site.id, Kafka: &tenants.Logins{Reader: reader, Writer: writer}}
	tenant := site.adopt(must(site.operator.CreateTenant(ctx, request))(t))
	if tenant.Kafka.Username != reader.Username || tenant.Kafka.Password != "" {
		t.Errorf("the tenant's settings are %+v", tenant.Kafka)
	}
	eventually(t, func() error {
		now := must(tenant.api.Tenant(ctx, tenant.Name))(t)
		return unless(now.State == tenants.Provisioning && strings.Contains(now.Reason, reader.Username+" can reach"), "the tenant is %s: %s", now.State, now.Reason)
	})
	request.Name += "-eu"
	_, err = site.operator.CreateTenant(ctx, request)
	requireProblem(t, err, http.StatusConflict, "is in use")

	narrow()
	tenant.Kafka.Password = reader.Password
	p := &pipeline{tenant.connect(specFor(source.url, "t")), site, source, worker}
	p.await(connectors.Streaming)
	tenant.change(tenants.Change{KafkaWriter: new(site.makeLogin("-next"))})
	site.control.exec(`UPDATE kafka_users SET expires_at = now() WHERE expires_at IS NOT NULL`)
	site.run(catchUp)
	tenant.awaitSettled()
	p.deliver(2)
	requireStory(t, p.records("t"), "r1 c2")

	_, err = tenant.api.IssueCredential(ctx, tenant.Name, tenants.CredentialRequest{Name: "mine", Login: &writer})
	requireProblem(t, err, http.StatusForbidden, "operator")
	tenant.delete()
	tenant.awaitGone()
	for _, login := range []tenants.Login{reader, writer} {
		if err := kafkaClient(t, login.Username, login.Password, kgo.ConsumeTopics(p.topic("t"))).PollFetches(ctx).Err(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("%s should still log in, and have no right: %v", login.Username, err)
		}
	}
}

func TestGrantedGroupPrefixBelongsToOneTenant(t *testing.T) {
	t.Parallel()
	site := newSite(t)
	ctx, own, other := t.Context(), site.newTenant(), site.onboard("-eu", tenants.Overrides{})
	prefix := "connect-" + site.id
	mayUse := func(who *tenant) bool {
		return kadm.NewClient(who.kafkaClient()).FindGroupCoordinators(ctx, prefix+"-sink").Error() == nil
	}
	own.change(tenants.Change{GroupPrefixes: &[]string{prefix}})
	if other.awaitActive(); !mayUse(own) || mayUse(other) {
		t.Error("the prefix is not the one tenant's alone")
	}

	for _, overlapping := range []string{"connect-", prefix + "-sink", site.id} {
		_, err := site.operator.ChangeTenant(ctx, other.Name, tenants.Change{GroupPrefixes: &[]string{overlapping}})
		requireProblem(t, err, http.StatusConflict, "overlaps one of the tenant "+own.Name)
	}
	_, err := site.operator.CreateTenant(ctx, tenants.Request{Name: prefix})
	requireProblem(t, err, http.StatusConflict, "overlaps")

	if own.change(tenants.Change{GroupPrefixes: &[]string{}}); mayUse(own) || slices.Contains(must(own.api.Tenant(ctx, own.Name))(t).GroupPrefixes, prefix) {
		t.Error("the prefix was not taken back")
	}
}
