package connectors

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/headgate-cdc/headgate/tenants"
)

func TestNoNameLeavesTheNamespace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delimiter := rapid.SampledFrom([]string{".", "_"}).Draw(t, "delimiter")
		n := Naming{
			tenants.Namespace{Name: "acme", Granted: []string{"old."}},
			Spec{Topics: TopicOptions{Delimiter: delimiter}},
		}
		name := rapid.SampledFrom(
			[]string{"", "acme", "acme.", "acme-2.", "old", "old.", "_headgate.acme.", "../"},
		).Draw(
			t,
			"start",
		) + rapid.StringN(
			0,
			20,
			-1,
		).Draw(
			t,
			"rest",
		)
		topic := n.Confine(name)
		if !n.Namespace.HoldsTopic(topic) || CheckTopic(topic) != nil || delimiter == "_" && strings.Contains(topic, ".") ||
			n.Confine(topic) != topic {
			t.Fatalf("%q becomes %q", name, topic)
		}
	})
}

func TestReplacementIsReadAsInJava(t *testing.T) {
	for replacement, want := range map[string]string{
		`$1_x`: "a_x", `${t}$1`: "ba", `\$1`: "$1", `$0`: "a.b", `$3`: "", `${none}`: "",
		`x$`: "",
	} {
		rename, err := (&Rewrite{`(\w)\.(?<t>\w)`, replacement}).Compile()
		if got, _ := rename("a.b"); want == "" && err == nil || want != "" && got != want {
			t.Errorf("%s gives %q, %v", replacement, got, err)
		}
		if _, matched := rename("a.bc"); matched {
			t.Error("a part of a text has matched")
		}
	}
}

func TestChainedRewritesStayShort(t *testing.T) {
	n := Naming{
		Spec: Spec{Transforms: slices.Repeat([]Transform{{Route: &Rewrite{"(.*)", strings.Repeat("$1", 124)}}}, 3)},
	}
	if topic := n.Routings()(Route{Topic: "public.orders"}).Topic; len(topic) > 200<<10 || CheckTopic(topic) == nil {
		t.Errorf("the topic has %d bytes", len(topic))
	}
}

func TestOffsetCoversUpToItsChange(t *testing.T) {
	offset := &Offset{Commit: 100, TxID: 7, LSN: 90, Events: 2}
	for _, c := range []struct {
		commit     uint64
		xid        uint32
		lsn, index uint64
		sent       bool
	}{
		{99, 6, 95, 0, true},
		{100, 7, 80, 5, true},
		{100, 7, 90, 1, true},
		{100, 7, 90, 2, false},
		{100, 7, 91, 0, false},
		{120, 5, 10, 0, false},
	} {
		if sent, _ := offset.Covers(c.commit, c.xid, c.lsn, c.index); sent != c.sent {
			t.Errorf("%+v is not so", c)
		}
	}
}

func TestRoutingFollowsTheTransforms(t *testing.T) {
	const plain = "acme.shop.public.orders"
	flatten := &Flatten{}
	dropping := &Flatten{Deletes: DropDeletes}
	rename := Transform{Route: &Rewrite{`.*\.(\w+)`, "all.$1"}}
	for name, c := range map[string]struct {
		transforms []Transform
		want       Routing
	}{
		"none":            {nil, Routing{Topic: plain, Verifiable: true, Truncates: true}},
		"flatten":         {[]Transform{{Flatten: flatten}}, Routing{Topic: plain, Verifiable: true, Flatten: flatten}},
		"dropped deletes": {[]Transform{{Flatten: dropping}}, Routing{Topic: plain, Flatten: dropping}},
		"a filter":        {[]Transform{{Filter: &Filter{Condition: "false"}}}, Routing{Topic: plain, Truncates: true}},
		"by content":      {[]Transform{{RouteBy: &ContentRoute{Topic: "key.region"}}}, Routing{}},
		"an outbox": {
			[]Transform{{Outbox: &Outbox{}}},
			Routing{Outbox: true, Prefixed: "outbox.event.${routedByValue}"},
		},
		"a route out of the namespace": {
			[]Transform{rename},
			Routing{Topic: "acme.all.orders", Prefixed: "all.orders", Verifiable: true, Truncates: true},
		},
		"a transform for the name before a route": {
			[]Transform{rename, {Topics: plain, Flatten: flatten}},
			Routing{Topic: "acme.all.orders", Prefixed: "all.orders", Verifiable: true, Truncates: true},
		},
	} {
		spec := Spec{Name: "shop", Transforms: c.transforms}.WithDefaults()
		naming := Naming{Namespace: tenants.Namespace{Name: "acme"}, Spec: spec}
		if got := naming.Routings()(Route{Topic: plain}); got != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestTopicRefusalLapses(t *testing.T) {
	now := time.Unix(1e9, 0)
	refusal := TopicRefusal{}.With("taken", false, now)
	if refusal.Reason("taken", now) == "" || refusal.Reason("free", now) != "" {
		t.Errorf("%+v refuses the wrong topic", refusal)
	}
	if refusal.With("free", true, now).Reason("any", now) == "" {
		t.Error("a tenant without room is given a topic")
	}
	if reason := refusal.Reason("taken", now.Add(TopicRefusalLife+1)); reason != "" {
		t.Errorf("it still says %q", reason)
	}
}
