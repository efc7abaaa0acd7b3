package connect

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/internal/debezium"
)

func inState(state connectors.State, tables ...connectors.Topic) controlplane.Configured {
	var c controlplane.Configured
	c.Status = connectors.Status{State: state, Topics: tables}
	c.Paused = state == connectors.Paused
	return c
}

func TestTaskFailsExactlyWhenAPersonIsNeeded(t *testing.T) {
	createdPaused := inState(connectors.Provisioning)
	createdPaused.Paused = true
	stoppedOne := inState(connectors.Paused)
	stoppedOne.Stopped = true
	staleTable := connectors.Topic{State: connectors.NeedsCopy}

	for name, c := range map[string]struct {
		connector controlplane.Configured
		want      string
	}{
		"provisioning":          {inState(connectors.Provisioning), "RUNNING UNASSIGNED"},
		"streaming":             {inState(connectors.Streaming), "RUNNING RUNNING"},
		"retrying":              {inState(connectors.Retrying), "RUNNING RUNNING"},
		"blocked":               {inState(connectors.Blocked), "RUNNING FAILED"},
		"a gap":                 {inState(connectors.NeedsCopy), "RUNNING FAILED"},
		"one stale table":       {inState(connectors.Streaming, staleTable), "RUNNING FAILED"},
		"paused":                {inState(connectors.Paused, staleTable), "PAUSED PAUSED"},
		"paused from the start": {createdPaused, "PAUSED PAUSED"},
		"stopped":               {stoppedOne, "STOPPED"},
	} {
		status := statusOf(c.connector)
		got := status.Connector.State
		for _, task := range status.Tasks {
			got += " " + task.State
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestOffsetIsTheSlotsOnceThatIsKnown(t *testing.T) {
	var c controlplane.Configured
	if got := offsetsOf(c).Offsets; got == nil || len(got) > 0 {
		t.Errorf("a new connector has %#v", got)
	}
	c.Source.Offset = &connectors.Offset{LSN: 9, Commit: 7}
	if got := offsetsOf(c).Offsets[0].Offset; got != (sourceOffset{LSN: 9, Processed: 9, Commit: 7}) {
		t.Errorf("the given offset shows as %+v", got)
	}
	c.Confirmed = 20
	if got := offsetsOf(c).Offsets[0].Offset; got != (sourceOffset{LSN: 20, Processed: 20, Commit: 20}) {
		t.Errorf("the slot's position shows as %+v", got)
	}
}

func TestOffsetsAreAlteredOnlyWhileStoppedAndBeforeTheStart(t *testing.T) {
	const body = `{"offsets":[{"partition":{"server":"acme"},"offset":{"lsn":9}}]}`
	for name, found := range map[string]controlplane.Configured{
		"not stopped": {Server: "acme"},
		"started":     {Server: "acme", Stopped: true, Started: true},
	} {
		response, got := serve(t, func(c *call) error { return alterOffsets(c, found) }, body)
		if response.Code != http.StatusBadRequest {
			t.Errorf("%s gives %d: %s", name, response.Code, got)
		}
	}
}

func TestBinlogOffsetIsTheCheckpointsOnceThatIsKnown(t *testing.T) {
	c := controlplane.Configured{Config: debezium.Config{"connector.class": "MariaDb"}}
	require := func(want string) {
		t.Helper()
		if got, err := json.Marshal(offsetsOf(c)); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
	}
	require(`"offsets":[]`)
	c.Source.Offset = &connectors.Offset{GTIDs: "0-1-7", File: "b.000002", Pos: 40, Event: 2, Row: 3}
	require(`"offset":{"gtids":"0-1-7","file":"b.000002","pos":40,"event":2,"row":3}`)
	c.Position = "0-1-9"
	require(`"offset":{"gtids":"0-1-9","file":"","pos":0}`)
}
