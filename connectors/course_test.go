package connectors

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/headgate-cdc/headgate/tenants"
)

func TestNoNameLeavesTheNamespace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delimiter := rapid.SampledFrom([]string{".", "_"}).Draw(t, "delimiter")
		n := Naming{tenants.Namespace{Name: "acme", Granted: []string{"old."}}, Spec{Topics: TopicOptions{Delimiter: delimiter}}}
		name := rapid.SampledFrom([]string{"", "acme", "acme.", "acme-2.", "old", "old.", "_headgate.acme.", "../"}).Draw(t, "start") + rapid.StringN(0, 20, -1).Draw(t, "rest")
		topic := n.Confine(name)
		if !n.Namespace.HoldsTopic(topic) || CheckTopic(topic) != nil || delimiter == "_" && strings.Contains(topic, ".") || n.Confine(topic) != topic {
			t.Fatalf("%q becomes %q", name, topic)
		}
	})
}

func TestReplacementIsReadAsInJava(t *testing.T) {
	for replacement, want := range map[string]string{`$1_x`: "a_x", `${t}$1`: "ba", `\$1`: "$1", `$0`: "a.b", `$3`: "", `${none}`: "", `x$`: ""} {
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
	n := Naming{Spec: Spec{Transforms: slices.Repeat([]Transform{{Route: &Rewrite{"(.*)", strings.Repeat("$1", 124)}}}, 3)}}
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
	}{{99, 6, 95, 0, true}, {100, 7, 80, 5, true}, {100, 7, 90, 1, true}, {100, 7, 90, 2, false}, {100, 7, 91, 0, false}, {120, 5, 10, 0, false}} {
		if sent, _ := offset.Covers(c.commit, c.xid, c.lsn, c.index); sent != c.sent {
			t.Errorf("%+v is not so", c)
		}
	}
}
