package plan

import (
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/tenants"
)

const topic = "orders"

// newPlanner returns one whose checkpoint has a single table, which is in sync.
func newPlanner(spec connectors.Spec, canReadTopics bool) *Planner {
	policy := NewPolicy(connectors.ResolvedSpec{Naming: connectors.Naming{Spec: spec.WithDefaults()}})
	policy.CanReadTopics = canReadTopics
	policy.CanSnapshotConsistently = true
	cp := checkpoint.New(checkpoint.Setup{})
	name := connectors.TableName{Schema: "public", Name: topic}
	cp.SetTables([]*checkpoint.Table{{Topic: topic, Name: name, RoutedName: name, Identity: []string{"id"}}})
	return New(policy, &cp)
}

// fate says in a word what the table is waiting for.
func fate(p *Planner) string {
	switch t := p.cp.Table(topic); {
	case t.Check != nil && t.Check.Repair:
		return "repair"
	case t.Check != nil:
		return "comparison"
	case t.Snapshot != nil && t.Snapshot.TruncateFirst:
		return "truncate and snapshot"
	case t.Snapshot != nil:
		return "snapshot"
	case t.Divergence > source.InSync:
		return "person"
	default:
		return "nothing"
	}
}

func TestDoubtIsSettledAsTheSpecAllows(t *testing.T) {
	lost, suspicion := Lost(source.RowsDiffer, "Lost."), Suspicion(source.RowsDiffer, "Perhaps.")
	partitionGone := source.Finding{Cause: source.PartitionGone, Divergence: source.RowsDiffer}
	columnAdded := source.Finding{Cause: source.ColumnAdded, Divergence: source.ValuesDiffer}
	wait, recopy := connectors.Spec{OnGap: connectors.Wait}, connectors.Spec{OnGap: connectors.Recopy}
	for name, test := range map[string]struct {
		spec          connectors.Spec
		canReadTopics bool
		finding       source.Finding
		want          string
	}{
		"lost events":               {connectors.Spec{}, true, lost, "repair"},
		"lost events without Kafka": {connectors.Spec{}, false, lost, "snapshot"},
		"lost events under wait":    {wait, true, lost, "person"},
		"lost events under recopy":  {recopy, true, lost, "snapshot"},
		"a suspicion under wait":    {wait, true, suspicion, "comparison"},
		"a broken table":            {connectors.Spec{}, true, Broken(source.Unsendable, "Broken."), "person"},
		"a column with a default":   {connectors.Spec{}, true, columnAdded, "nothing"},
		"a dropped partition":       {connectors.Spec{}, true, partitionGone, "repair"},
		"an archive's partition":    {connectors.Spec{OnDrop: connectors.KeepOnDrop}, true, partitionGone, "nothing"},
	} {
		p := newPlanner(test.spec, test.canReadTopics)
		p.Doubt(topic, test.finding)
		if got := fate(p); got != test.want {
			t.Errorf("%s: the table waits for %s, want %s", name, got, test.want)
		}
	}
}

func TestCheckEndsByItsOutcome(t *testing.T) {
	extraKeys := Outcome{ExtraKeys: 1}
	extraKeys.Found.Extra = 1
	incomparable := Outcome{Err: connectors.Block("No.").Because(ErrCannotCompare)}
	deletes := connectors.Spec{OnDrop: connectors.DeleteOnDrop}
	for name, test := range map[string]struct {
		spec    connectors.Spec
		outcome Outcome
		want    string
	}{
		"equal":                       {connectors.Spec{}, Outcome{}, "nothing"},
		"interrupted":                 {connectors.Spec{}, Outcome{Err: connectors.Retry("Locked.")}, "repair"},
		"rows have vanished":          {connectors.Spec{}, extraKeys, "person"},
		"too large for the storage":   {connectors.Spec{}, Outcome{TooLarge: tenants.GiB}, "person"},
		"not comparable":              {connectors.Spec{}, incomparable, "snapshot"},
		"unknown keys":                {connectors.Spec{}, Outcome{Expired: true}, "person"},
		"unknown keys may be deleted": {deletes, Outcome{Expired: true}, "truncate and snapshot"},
	} {
		p := newPlanner(test.spec, true)
		p.Doubt(topic, Lost(source.RowsDiffer, "Lost."))
		p.EndCheck(p.cp.Table(topic), test.outcome)
		if got := fate(p); got != test.want {
			t.Errorf("%s: the table waits for %s, want %s", name, got, test.want)
		}
	}
}

func TestComparisonThatBeganBeforeAFindingDoesNotSettleIt(t *testing.T) {
	p := newPlanner(connectors.Spec{}, true)
	p.Doubt(topic, Suspicion(source.RowsDiffer, "First."))
	atStart := p.cp.Table(topic)
	p.Doubt(topic, Suspicion(source.RowsDiffer, "Second."))
	p.EndCheck(atStart, Outcome{})
	if got := fate(p); got != "repair" {
		t.Errorf("the table waits for %s", got)
	}
}

func TestSecondRequestForASnapshotTakesInTheFirstOnesRows(t *testing.T) {
	request := func(p *Planner, filter string) {
		command := connectors.Command{Type: connectors.ExecuteSnapshot}
		if filter != "" {
			command.Conditions = []connectors.Condition{{Table: ".*", Filter: filter}}
		}
		p.ExecuteSnapshot(command)
	}
	cases := map[[2]string]string{{"a", "b"}: "(b) OR (a)", {"a", "a"}: "(a)", {"a", ""}: "", {"", "b"}: ""}
	for filters, want := range cases {
		p := newPlanner(connectors.Spec{}, true)
		request(p, filters[0])
		request(p, filters[1])
		if got := p.cp.Table(topic).Snapshot.Where; got != want {
			t.Errorf("%q gives the condition %q, want %q", filters, got, want)
		}
	}
}

func TestUnfitTableIsHealedOnceItIsMended(t *testing.T) {
	p := newPlanner(connectors.Spec{}, true)
	p.cp.Edit(topic, func(t *checkpoint.Table) {
		t.Columns = []source.Column{{ID: 1, Name: "id"}}
		t.Unfit = true
	})
	p.Doubt(topic, Broken(source.Unsendable, "Its changes come without its key."))
	now := source.Description{Identity: []string{"id"}, Capture: source.Capture{ID: "1"}}
	for _, now.Unfit = range []bool{true, false} {
		p.HealIfMended(topic, now)
		if isHealing := p.cp.Table(topic).IsAt(checkpoint.Describing); isHealing == now.Unfit {
			t.Errorf("the table is unfit: %t; its healing has begun: %t", now.Unfit, isHealing)
		}
	}
}

func TestOnlyACascadeDeletesUnasked(t *testing.T) {
	cascade := source.Finding{Cause: source.Cascade, Divergence: source.RowsDiffer}
	for name, test := range map[string]struct {
		spec     connectors.Spec
		findings []source.Finding
		deletes  bool
	}{
		"a cascade":             {connectors.Spec{}, []source.Finding{cascade}, true},
		"under wait":            {connectors.Spec{OnGap: connectors.Wait}, []source.Finding{cascade}, true},
		"in an archive":         {connectors.Spec{OnDrop: connectors.KeepOnDrop}, []source.Finding{cascade}, false},
		"beside another's loss": {connectors.Spec{}, []source.Finding{cascade, Lost(source.RowsDiffer, "Lost.")}, false},
	} {
		p := newPlanner(test.spec, true)
		for _, finding := range test.findings {
			p.Doubt(topic, finding)
		}
		if got := p.policy.CorrectionsForCheck(p.cp.Table(topic)).Deletes; got != test.deletes {
			t.Errorf("%s: deletes are %t", name, got)
		}
	}
}

func TestCascadesIntoAnExpiredTopicEndInASnapshot(t *testing.T) {
	cascade := source.Finding{Cause: source.Cascade, Divergence: source.RowsDiffer}
	p := newPlanner(connectors.Spec{}, true)
	p.Doubt(topic, cascade)
	then := p.cp.Table(topic)
	p.Doubt(topic, cascade)
	p.EndCheck(then, Outcome{Expired: true})
	if got := fate(p); got != "truncate and snapshot" {
		t.Errorf("the table waits for %s", got)
	}
}
