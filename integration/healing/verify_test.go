package healing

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
	"github.com/headgate-cdc/headgate/integration/harness"
	"github.com/headgate-cdc/headgate/tenants"
)

// This is not parallel: it keeps two cores busy.
func TestVerificationFindsAndMendsThreeRowsAmongAMillionUnderLoad(t *testing.T) {
	p := harness.ReleasePipeline(t, harness.AuditedSchema+
		`; ALTER TABLE t DISABLE TRIGGER note; INSERT INTO t (id) SELECT generate_series(1, 1000000)`)
	load := p.Source.StartWorkload(5000)
	p.PlantRecord(300_000, "")
	p.PlantRecord(2_000_000, `{"id":2000000,"n":0,"v":null}`)
	p.PlantRecord(900_000, `{"id":900000,"n":1,"v":null}`)

	for _, step := range []struct {
		repair bool
		want   string
	}{{true, `repaired [{"id":300000}] [{"id":2000000}] [{"id":900000}] 3`}, {false, `equal [] [] [] 0`}} {
		began := time.Now()
		commits := load.Commits.Load()
		v := p.Verify(connectors.VerificationRequest{Repair: step.repair})
		t.Logf("with repair %t it took %s, beside %d transactions; the worker's peak is %s", step.repair, time.Since(began),
			load.Commits.Load()-commits, harness.PeakMemory(t, p.Worker))
		table := v.Tables[0]
		got := fmt.Sprintf("%s %s %s %s %d", v.State, table.MissingKeys, table.ExtraKeys, table.DifferentKeys,
			v.Differences())
		if got != step.want || v.Rows < harness.Million-5000 {
			t.Fatalf("got %s of %d rows, want %s", got, v.Rows, step.want)
		}
	}
	load.Stop()
	if peak := harness.PeakMemory(t, p.Worker); peak > 256*tenants.MiB {
		t.Errorf("the worker's memory came to %s", peak)
	}

	var corrections []string
	p.Tenant.Scan(p.Topic("t"), func(r *kgo.Record) {
		if bytes.Contains(r.Value, []byte(`"snapshot":"incremental"`)) {
			corrections = append(corrections, fmt.Sprintf("%s %s", r.Key, gjson.GetBytes(r.Value, "after").Raw))
		}
	})
	slices.Sort(corrections)
	want := []string{
		`{"id":2000000} null`, `{"id":300000} {"id":300000,"n":0,"v":null}`, `{"id":900000} {"id":900000,"n":0,"v":null}`,
	}
	if !slices.Equal(corrections, want) {
		t.Errorf("the corrections are %q", corrections)
	}
}

func TestVerificationRaisesNoFalseAlarmUnderLoad(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.AuditedSchema, harness.WithPartitions(3))
	p.Source.Exec(`ALTER TABLE t REPLICA IDENTITY DEFAULT, ADD b text DEFAULT NULL, ALTER b SET STORAGE EXTERNAL;
		ALTER TABLE t ALTER b SET DEFAULT CASE WHEN random() < 0.2 THEN repeat(random()::text, 200) END`)
	load := p.Source.StartWorkload(60)
	for range 6 {
		load.AwaitMore(20)
		p.RequireVerified()
	}
	listed := harness.Must(p.Tenant.API.Verifications(t.Context(), p.Tenant.Name, p.Name))(t)
	if len(listed) != 6 || listed[0].Rows == 0 {
		t.Errorf("the list is %+v", listed)
	}
}

func TestVerificationSaysWhatItCannotJudge(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.TwoTables+`; CREATE TABLE keyless (id int);
		ALTER TABLE keyless REPLICA IDENTITY FULL; INSERT INTO keyless VALUES (1), (1)`)
	p.Source.Exec(`INSERT INTO t VALUES (2), (3)`, `DELETE FROM keyless WHERE ctid = '(0,1)'`)
	p.RequireVerified()

	var cut kadm.Offsets
	cut.AddOffset(p.Topic("t"), 0, 1, -1)
	harness.Check(t, harness.Must(harness.KafkaAdmin(t).DeleteRecords(t.Context(), cut))(t).Error())
	v := p.Verify(connectors.VerificationRequest{Tables: []string{"t"}})
	if v.State != connectors.Inconclusive || v.Unjudged != 1 || v.Missing != 0 || len(v.Tables) != 1 ||
		!strings.Contains(v.Tables[0].Note, "expired") {
		t.Errorf("with its first record expired: %+v", v)
	}
	p.Tenant.RequireActivity(tenants.RowDataSeen)

	p.PlantRecord(2, `{"id":2,"v":"wrong"}`)
	v = p.Verify(connectors.VerificationRequest{})
	if v.State != connectors.Different || v.Different != 1 || v.Unjudged != 1 {
		t.Errorf("with a wrong record too: %+v", v)
	}
	p.Tenant.RequireActivity(tenants.RowDataSeen, "keys")
	path := "/v1/tenants/" + p.Tenant.Name + "/connectors/shop/verifications/" + v.ID
	_, answer := p.Site.Request(http.MethodGet, path, p.Site.ReadOnlyKey(p.Tenant.Name), "")
	if !strings.Contains(answer, `"different":1`) || strings.Contains(answer, "Keys") {
		t.Errorf("a read-only key is shown %s", answer)
	}
}

func TestRepairDoesNotClaimARowThatCannotBeSent(t *testing.T) {
	t.Parallel()
	p := harness.NewPipeline(t, harness.SimpleTable,
		func(spec *connectors.Spec) { spec.OnBadRecord = connectors.DeadLetter })
	p.Source.Exec(`INSERT INTO t VALUES (1, repeat('x', 2000000))`)
	v := p.Verify(connectors.VerificationRequest{Repair: true})
	if v.State != connectors.Different || !strings.Contains(v.Tables[0].Note, "dead letters") {
		t.Errorf("got %+v", v)
	}
}
