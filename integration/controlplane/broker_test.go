package controlplane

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
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/tenants"
)

// makeLogin makes a Kafka user as an operator would, outside Headgate.
func makeLogin(s *harness.Site, suffix string) tenants.Login {
	s.TB.Helper()
	login := tenants.Login{Username: "msk-" + s.ID + suffix, Password: `a "long" $` + secret.NewPassword()}
	s.Secrets = append(s.Secrets, login.Password)
	upsert := kadm.UpsertSCRAM{
		User: login.Username, Password: login.Password, Mechanism: kadm.ScramSha512, Iterations: 4096,
	}
	harness.Check(s.TB,
		harness.Must(harness.KafkaAdmin(s.TB).AlterUserSCRAMs(s.TB.Context(), nil, []kadm.UpsertSCRAM{upsert}))(s.TB).Error())
	harness.Eventually(s.TB, func() error {
		return harness.KafkaClient(s.TB, login.Username, login.Password).Ping(s.TB.Context())
	})
	return login
}

// allow returns once the broker has the ACL.
func allow(tb testing.TB, user string, acl *kadm.ACLBuilder) (revoke func()) {
	tb.Helper()
	admin := harness.KafkaAdmin(tb)
	acl = acl.Allow("User:" + user).AllowHosts("*").ResourcePatternType(kadm.ACLPatternLiteral)
	await := func(count int) {
		harness.Eventually(tb, func() error {
			return harness.Unless(len(harness.Must(admin.DescribeACLs(tb.Context(), acl))(tb)[0].Described) == count,
				"the ACL has not changed")
		})
	}
	harness.Must(admin.CreateACLs(tb.Context(), acl))(tb)
	await(1)
	return func() {
		harness.Must(admin.DeleteACLs(tb.Context(), acl))(tb)
		await(0)
	}
}

// Not parallel: it opens the broker that all tests share.
func TestServerRefusesAKafkaThatCannotKeepTenantsApart(t *testing.T) {
	site := harness.NewSite(t)
	site.NewTenant().AwaitActive()
	weak := makeLogin(site, "")
	asWeak := []string{"HEADGATE_KAFKA_USER=" + weak.Username, "HEADGATE_KAFKA_PASSWORD=" + weak.Password}
	site.RequireServerRefuses(asWeak, "users (CLUSTER_AUTHORIZATION_FAILED", "acls (", "quotas (", "sizes (",
		"--kafka-without")
	site.RequireServerRefuses([]string{"HEADGATE_KAFKA_PASSWORD=wrong"}, "check --kafka-user and --kafka-password")
	site.RequireServerRefuses([]string{"HEADGATE_KAFKA_WITHOUT=acls"}, "--kafka-without", "needs users")

	defer allow(t, "*", kadm.NewACLs().Groups("*").Operations(kadm.OpRead))()
	site.RequireServerRefuses(nil, "a user without ACLs reach groups of any name", "User:*")
	defer allow(t, "*", kadm.NewACLs().Topics("*").Operations(kadm.OpRead))()
	site.RequireServerRefuses(nil, "a user without ACLs reach", "topics")
}

func TestSuppliedLoginsAreCheckedGivenRightsAndLeftInPlace(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t, "HEADGATE_KAFKA_WITHOUT=users")
	source := harness.NewSource(t, harness.SimpleTable+`; INSERT INTO t VALUES (1)`)
	ctx := t.Context()
	worker := site.StartWorker()
	_, err := site.Operator.CreateTenant(ctx, tenants.Request{Name: site.ID})
	harness.RequireProblem(t, err, http.StatusUnprocessableEntity, "kafka: Headgate cannot make users")

	reader := makeLogin(site, "-reader")
	writer := makeLogin(site, "-writer")
	narrow := allow(t, reader.Username, kadm.NewACLs().Topics("*").Operations(kadm.OpRead))
	request := tenants.Request{Name: site.ID, Kafka: &tenants.Logins{Reader: reader, Writer: writer}}
	tenant := site.Adopt(harness.Must(site.Operator.CreateTenant(ctx, request))(t))
	if tenant.Kafka.Username != reader.Username || tenant.Kafka.Password != "" {
		t.Errorf("the tenant's settings are %+v", tenant.Kafka)
	}
	harness.Eventually(t, func() error {
		now := harness.Must(tenant.API.Tenant(ctx, tenant.Name))(t)
		return harness.Unless(now.State == tenants.Provisioning && strings.Contains(now.Reason, reader.Username+" can reach"),
			"the tenant is %s: %s", now.State, now.Reason)
	})
	request.Name += "-eu"
	_, err = site.Operator.CreateTenant(ctx, request)
	harness.RequireProblem(t, err, http.StatusConflict, "is in use")

	narrow()
	tenant.Kafka.Password = reader.Password
	p := &harness.Pipeline{
		Connector: tenant.CreateConnector(harness.SpecFor(source.URL, "t")), Site: site, Source: source, Worker: worker,
	}
	p.Await(connectors.Streaming)
	tenant.Change(tenants.Change{KafkaWriter: new(makeLogin(site, "-next"))})
	site.Control.Exec(`UPDATE kafka_users SET expires_at = now() WHERE expires_at IS NOT NULL`)
	site.RunWorkflows(harness.CatchUpSchedule)
	tenant.AwaitSettled()
	p.Deliver(2)
	harness.RequireChanges(t, p.Records("t"), "r1 c2")

	_, err = tenant.API.IssueCredential(ctx, tenant.Name, tenants.CredentialRequest{Name: "mine", Login: &writer})
	harness.RequireProblem(t, err, http.StatusForbidden, "operator")
	deleteTenant(tenant)
	awaitTenantGone(tenant)
	for _, login := range []tenants.Login{reader, writer} {
		err := harness.KafkaClient(t, login.Username, login.Password, kgo.ConsumeTopics(p.Topic("t"))).PollFetches(ctx).Err()
		if !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("%s should still log in, and have no right: %v", login.Username, err)
		}
	}
}

func TestGrantedGroupPrefixBelongsToOneTenant(t *testing.T) {
	t.Parallel()
	site := harness.NewSite(t)
	ctx := t.Context()
	own := site.NewTenant()
	other := site.Onboard("-eu", tenants.Overrides{})
	prefix := "connect-" + site.ID
	mayUse := func(who *harness.Tenant) bool {
		return kadm.NewClient(who.KafkaClient()).FindGroupCoordinators(ctx, prefix+"-sink").Error() == nil
	}
	own.Change(tenants.Change{GroupPrefixes: &[]string{prefix}})
	other.AwaitActive()
	if !mayUse(own) || mayUse(other) {
		t.Error("the prefix is not the one tenant's alone")
	}

	for _, overlapping := range []string{"connect-", prefix + "-sink", site.ID} {
		_, err := site.Operator.ChangeTenant(ctx, other.Name, tenants.Change{GroupPrefixes: &[]string{overlapping}})
		harness.RequireProblem(t, err, http.StatusConflict, "overlaps one of the tenant "+own.Name)
	}
	_, err := site.Operator.CreateTenant(ctx, tenants.Request{Name: prefix})
	harness.RequireProblem(t, err, http.StatusConflict, "overlaps")

	own.Change(tenants.Change{GroupPrefixes: &[]string{}})
	if mayUse(own) || slices.Contains(harness.Must(own.API.Tenant(ctx, own.Name))(t).GroupPrefixes, prefix) {
		t.Error("the prefix was not taken back")
	}
}
