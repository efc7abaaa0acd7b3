package broker

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/lib/health"
	"github.com/headgate-cdc/headgate/tenants"
)

var acme = tenants.Namespace{Name: "acme"}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newAdmin returns the admin of a fake broker, on loopback, that asks for a login.
func newAdmin(t *testing.T, options ...kfake.Opt) (*Admin, *kfake.Cluster) {
	t.Helper()
	options = append(options, kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser("PLAIN", "admin", "secret"))
	cluster, err := kfake.NewCluster(options...)
	check(t, err)
	t.Cleanup(cluster.Close)
	admin, err := New(kafka.Cluster{Brokers: cluster.ListenAddrs(), Mechanism: "PLAIN", User: "admin", Password: "secret"})
	check(t, err)
	t.Cleanup(admin.Close)
	return admin, cluster
}

// produce writes one record for each of the minutes after the epoch, each in a batch of its own.
func produce(t *testing.T, admin *Admin, topic string, fromMinute, toMinute int64) {
	t.Helper()
	for minute := fromMinute; minute < toMinute; minute++ {
		record := &kgo.Record{Topic: topic, Key: []byte("key"), Timestamp: time.Unix(60*minute, 0)}
		check(t, admin.raw.ProduceSync(t.Context(), record).FirstErr())
	}
}

func commit(t *testing.T, admin *Admin, group, topic string, offset int64) {
	t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	check(t, admin.client.CommitAllOffsets(t.Context(), group, offsets))
}

func TestFeaturesAreReadOrRefused(t *testing.T) {
	for list, valid := range map[string]bool{"quotas, sizes": true, "users,acls": true, "acls": false, "topics": false} {
		if _, err := ParseFeatures(strings.Split(list, ",")); (err == nil) != valid {
			t.Errorf("%s: %v", list, err)
		}
	}
}

func TestClusterWithoutAnAuthorizerIsUnfit(t *testing.T) {
	t.Parallel()
	admin, _ := newAdmin(t)
	unfit, ok := errors.AsType[*health.UnfitError](admin.Verify(t.Context()))
	if !ok || !strings.Contains(unfit.Reason, "a user without ACLs") {
		t.Errorf("got %v", unfit)
	}
	if admin.Ready(t.Context()) == nil {
		t.Error("the admin is ready")
	}
}

func TestRefusedFeatureIsNamedUnlessItIsWaived(t *testing.T) {
	t.Parallel()
	admin, cluster := newAdmin(t, kfake.EnableACLs())
	cluster.ControlKey(kmsg.DescribeACLs.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := &kmsg.DescribeACLsResponse{Version: request.GetVersion(), ErrorCode: kerr.SecurityDisabled.Code}
		return response, nil, true
	})
	admin.without = []Feature{Users}
	unfit, ok := errors.AsType[*health.UnfitError](admin.Verify(t.Context()))
	if !ok || !strings.Contains(unfit.Reason, "manage acls (SECURITY_DISABLED") {
		t.Errorf("got %v", unfit)
	}
	admin.without = []Feature{Users, ACLs}
	check(t, admin.Verify(t.Context()))
	check(t, admin.Ready(t.Context()))
}

func TestUserIsGrantedExactlyItsAccessAndDriftShows(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	admin, _ := newAdmin(t, kfake.EnableACLs(), kfake.SeedTopics(1, "acme.orders", "other.orders"))
	requireDrift := func(u User, want string) {
		t.Helper()
		roster, err := admin.Roster(ctx)
		check(t, err)
		if got := roster.Drift(u); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("the drift is %q, want %q", got, want)
		}
	}
	limits := tenants.DefaultLimits()
	wide := User{Name: "reader"}.AsReader(tenants.Namespace{Name: "acme", Granted: []string{"other."}}, nil, limits, 1)
	check(t, admin.Grant(ctx, wide, "password"))
	if state, _ := connectors.Explain(
		admin.CheckConfined(ctx, acme, tenants.Reader, "reader", "password"),
	); state != connectors.Blocked {
		t.Errorf("a user that reads another's topics leads to %s", state)
	}

	reader := User{Name: "reader"}.AsReader(acme, nil, limits, 1)
	requireDrift(reader, "ACLs")
	check(t, admin.Grant(ctx, reader, "password"))
	requireDrift(reader, "")
	check(t, admin.CheckConfined(ctx, acme, tenants.Reader, "reader", "password"))
	requireDrift(reader.AsReader(acme, nil, limits, 2), "quota")

	for range 2 {
		check(t, admin.Revoke(ctx, reader))
	}
	requireDrift(reader, "removed")
}

func TestTopicsAreMadeCorrectedAndDeletedRepeatably(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	admin, _ := newAdmin(t)
	limits := tenants.DefaultLimits()
	check(t, admin.EnsureTopics(ctx, []Topic{TableTopic("acme.a", 3, true, limits)}))

	limits.Retention = tenants.Day
	topics := []Topic{TableTopic("acme.a", 3, true, limits), TableTopic("acme.b", 1, false, limits)}
	differences, err := admin.Misconfigured(ctx, topics)
	check(t, err)
	if len(differences) != 1 || !strings.Contains(differences["acme.a"], ".ms = ") {
		t.Errorf("after a change of retention: %v", differences)
	}
	check(t, admin.EnsureTopics(ctx, topics))
	differences, err = admin.Misconfigured(ctx, topics)
	if err != nil || len(differences) > 0 {
		t.Errorf("after the correction: %v, %v", differences, err)
	}

	existing, err := admin.Adoptable(ctx, connectors.Source{Slot: "debezium"}, acme.HoldsTopic)
	want := connectors.ExistingTopic{Partitions: 3, Compact: true, Retention: 24 * time.Hour}
	if err != nil || len(existing) != 2 || existing["acme.a"] != want {
		t.Errorf("a takeover finds %+v, %v", existing, err)
	}

	for range 2 {
		check(t, admin.DeleteTopics(ctx, "acme.a"))
	}
	if names, err := admin.TopicNames(ctx); err != nil || !slices.Equal(names, []string{"acme.b"}) {
		t.Errorf("%v are left, %v", names, err)
	}
}

func TestTrimDeletesTheOldestRecordsAcrossTopics(t *testing.T) {
	older, newer := Partition{Topic: "older"}, Partition{Topic: "newer"}
	sizes := kafka.TopicSizes{Sizes: map[string]map[int32]tenants.Size{
		"older": {0: 1000}, "newer": {0: 1000}, "empty": {0: 300},
	}}
	for name, c := range map[string]struct {
		trim         Trim
		older, newer int64
	}{
		"some of one topic":        {Trim{Bytes: 500}, 5, 0},
		"more than one topic":      {Trim{Bytes: 1200}, 10, 2},
		"stranded bytes count":     {Trim{Bytes: 500, MostStranded: 200}, 3, 0},
		"stranded bytes suffice":   {Trim{Bytes: 300, MostStranded: 900}, 0, 0},
		"recent records are kept":  {Trim{Bytes: 9000, Before: time.Unix(60*14, 0)}, 10, 3},
		"unread records are kept":  {Trim{Bytes: 600, Bound: Offsets{older: 2, newer: 9}}, 2, 4},
		"unread topics stay whole": {Trim{Bytes: 600, Bound: Offsets{newer: 1}}, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			admin, _ := newAdmin(t, kfake.SeedTopics(1, "older", "newer", "empty"))
			produce(t, admin, "older", 1, 11)
			produce(t, admin, "newer", 11, 21)
			c.trim.Topics = []string{"older", "newer", "empty"}
			c.trim.Sizes = sizes
			if c.trim.Before.IsZero() {
				c.trim.Before = time.Unix(3600, 0)
			}
			trimmed, err := admin.Trim(t.Context(), c.trim)
			check(t, err)
			starts, err := admin.Starts(t.Context(), c.trim.Topics)
			check(t, err)
			if starts[older] != c.older || starts[newer] != c.newer {
				t.Errorf("the topics start at %v", starts)
			}
			if trimmed.Deleted != tenants.Size(100*(c.older+c.newer)) || trimmed.Stranded != 300 {
				t.Errorf("it reports %+v", trimmed)
			}
		})
	}
}

func TestPurgeLeavesACompactedTopicAsItWas(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	admin, _ := newAdmin(t)
	topic := TableTopic("acme.a", 1, true, tenants.DefaultLimits())
	check(t, admin.EnsureTopics(ctx, []Topic{topic}))
	produce(t, admin, topic.Name, 1, 4)
	ends, err := admin.EndsOf(ctx, topic.Name, 1)
	check(t, err)
	produce(t, admin, topic.Name, 4, 6)

	check(t, admin.DeleteRecordsBelow(ctx, topic, ends))
	if starts, err := admin.Starts(ctx, []string{topic.Name}); err != nil || starts[Partition{Topic: topic.Name}] != 3 {
		t.Errorf("it starts at %v, %v", starts, err)
	}
	if differences, err := admin.Misconfigured(ctx, []Topic{topic}); err != nil || len(differences) > 0 {
		t.Errorf("%v, %v", differences, err)
	}
	if _, err := admin.EndsOf(ctx, topic.Name, 2); err == nil {
		t.Error("a partition without an end offset was passed over")
	}
}

func TestLagCountsOnlyTheTenantsGroupsAndTopics(t *testing.T) {
	t.Parallel()
	admin, _ := newAdmin(t, kfake.SeedTopics(1, "acme.a", "other.a"))
	produce(t, admin, "acme.a", 1, 11)
	produce(t, admin, "other.a", 1, 11)
	commit(t, admin, "acme.group", "acme.a", 4)
	commit(t, admin, "acme.group", "other.a", 1)
	commit(t, admin, "other.group", "acme.a", 1)

	groups, err := admin.Lags(t.Context(), acme, func(group string) bool { return strings.HasPrefix(group, "acme.") })
	check(t, err)
	if len(groups) != 1 || !slices.Equal(groups[0].Topics, []tenants.TopicLag{{Topic: "acme.a", Lag: 5}}) {
		t.Errorf("got %+v", groups)
	}

	check(t, admin.DeleteGroups(t.Context(), "acme."))
	if left, err := admin.Groups(t.Context(), ""); err != nil || !slices.Equal(left, []string{"other.group"}) {
		t.Errorf("%v are left, %v", left, err)
	}
}
