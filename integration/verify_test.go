package integration

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
)

// plant writes to the topic of t behind Headgate's back. An empty row is a tombstone.
func (c *connector) plant(id int, after string) {
	c.tb.Helper()
	r := &kgo.Record{Topic: c.topic("t"), Key: fmt.Appendf(nil, `{"id":%d}`, id)}
	if after != "" {
		r.Value = fmt.Appendf(nil, `{"before":null,"after":%s,"op":"u"}`, after)
	}
	check(c.tb, kafkaClient(c.tb, localstack.KafkaAdmin, stack.Kafka.Password).ProduceSync(c.tb.Context(), r).FirstErr())
}

// This is not parallel: it keeps two cores busy.
func TestVerificationFindsAndMendsThreeRowsAmongAMillionUnderLoad(t *testing.T) {
	p := releasePipeline(t, ledgerSchema+`; ALTER TABLE t DISABLE TRIGGER note; INSERT INTO t (id) SELECT generate_series(1, 1000000)`)
	load := p.source.startWorkload(5000)
	p.plant(300_000, "")
	p.plant(2_000_000, `{"id":2000000,"n":0,"v":null}`)
	p.plant(900_000, `{"id":900000,"n":1,"v":null}`)

	for _, step := range []struct {
		repair bool
		want   string
	}{{true, `repaired [{"id":300000}] [{"id":2000000}] [{"id":900000}] 3`}, {false, `equal [] [] [] 0`}} {
		began, commits := time.Now(), load.commits.Load()
		v := p.verify(connectors.VerificationRequest{Repair: step.repair})
		t.Logf("with repair %t it took %s, beside %d transactions; the worker's peak is %s", step.repair, time.Since(began), load.commits.Load()-commits, peakMemory(t, p.worker))
		table := v.Tables[0]
		if got := fmt.Sprintf("%s %s %s %s %d", v.State, table.MissingKeys, table.ExtraKeys, table.DifferentKeys, v.Differences()); got != step.want || v.Rows < million-5000 {
			t.Fatalf("got %s of %d rows, want %s", got, v.Rows, step.want)
		}
	}
	load.stop()
	if peak := peakMemory(t, p.worker); peak > 256*tenants.MiB {
		t.Errorf("the worker's memory came to %s", peak)
	}

	var corrections []string
	p.tenant.scan(p.topic("t"), func(r *kgo.Record) {
		if bytes.Contains(r.Value, []byte(`"snapshot":"incremental"`)) {
			corrections = append(corrections, fmt.Sprintf("%s %s", r.Key, gjson.GetBytes(r.Value, "after").Raw))
		}
	})
	slices.Sort(corrections)
	if want := []string{`{"id":2000000} null`, `{"id":300000} {"id":300000,"n":0,"v":null}`, `{"id":900000} {"id":900000,"n":0,"v":null}`}; !slices.Equal(corrections, want) {
		t.Errorf("the corrections are %q", corrections)
	}
}

func TestVerificationRaisesNoFalseAlarmUnderLoad(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, ledgerSchema, partitions(3))
	p.source.exec(`ALTER TABLE t REPLICA IDENTITY DEFAULT, ADD b text DEFAULT NULL, ALTER b SET STORAGE EXTERNAL; ALTER TABLE t ALTER b SET DEFAULT CASE WHEN random() < 0.2 THEN repeat(random()::text, 200) END`)
	load := p.source.startWorkload(60)
	for range 6 {
		load.awaitMore(20)
		p.requireVerified()
	}
	if listed := must(p.tenant.api.Verifications(t.Context(), p.tenant.Name, p.name))(t); len(listed) != 6 || listed[0].Rows == 0 {
		t.Errorf("the list is %+v", listed)
	}
}

func TestVerificationSaysWhatItCannotJudge(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, twoTables+`; CREATE TABLE keyless (id int); ALTER TABLE keyless REPLICA IDENTITY FULL; INSERT INTO keyless VALUES (1), (1)`)
	p.source.exec(`INSERT INTO t VALUES (2), (3)`, `DELETE FROM keyless WHERE ctid = '(0,1)'`)
	p.requireVerified()

	var cut kadm.Offsets
	cut.AddOffset(p.topic("t"), 0, 1, -1)
	check(t, must(kafkaAdmin(t).DeleteRecords(t.Context(), cut))(t).Error())
	v := p.verify(connectors.VerificationRequest{Tables: []string{"t"}})
	if v.State != connectors.Inconclusive || v.Unjudged != 1 || v.Missing != 0 || len(v.Tables) != 1 || !strings.Contains(v.Tables[0].Note, "expired") {
		t.Errorf("with its first record expired: %+v", v)
	}
	p.tenant.requireTold(tenants.RowDataSeen)

	p.plant(2, `{"id":2,"v":"wrong"}`)
	if v = p.verify(connectors.VerificationRequest{}); v.State != connectors.Different || v.Different != 1 || v.Unjudged != 1 {
		t.Errorf("with a wrong record too: %+v", v)
	}
	p.tenant.requireTold(tenants.RowDataSeen, "keys")
	path := "/v1/tenants/" + p.tenant.Name + "/connectors/shop/verifications/" + v.ID
	if _, answer := p.site.request(http.MethodGet, path, p.site.readOnlyKey(p.tenant.Name), ""); !strings.Contains(answer, `"different":1`) || strings.Contains(answer, "Keys") {
		t.Errorf("a read-only key is shown %s", answer)
	}
}

func TestRepairDoesNotClaimARowThatCannotBeSent(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, simpleTable, func(spec *connectors.Spec) { spec.OnBadRecord = connectors.DeadLetter })
	p.source.exec(`INSERT INTO t VALUES (1, repeat('x', 2000000))`)
	if v := p.verify(connectors.VerificationRequest{Repair: true}); v.State != connectors.Different || !strings.Contains(v.Tables[0].Note, "dead letters") {
		t.Errorf("got %+v", v)
	}
}
