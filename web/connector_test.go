package web

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/advice"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestSummaryTellsWhatWaitsForAPerson(t *testing.T) {
	stale := connectors.Topic{Table: "public.a", State: connectors.NeedsCopy}
	dropped := connectors.Topic{Table: "public.b", State: connectors.NeedsCopy, Dropped: true}
	streaming := func(topics ...connectors.Topic) connectors.Status {
		return connectors.Status{State: connectors.Streaming, Topics: topics}
	}
	for title, status := range map[string]connectors.Status{
		"Streaming":             streaming(connectors.Topic{State: connectors.Checking}),
		"1 table needs a copy":  streaming(dropped, stale),
		"2 tables were dropped": streaming(dropped, dropped),
		"Needs a new copy":      {State: connectors.NeedsCopy, Gap: true},
		"Paused":                {State: connectors.Paused, Topics: []connectors.Topic{stale}},
		"Not running":           {State: connectors.Paused, Drained: true},
	} {
		if got := summarize(connectors.Connector{Status: status}, tenants.Tenant{}); got.title != title {
			t.Errorf("got %q, want %q", got.title, title)
		}
	}
}

func TestCallerWhoMayNotChangeGetsNoButton(t *testing.T) {
	status := connectors.Status{State: connectors.NeedsCopy, Gap: true, Reason: advice.RequestSnapshot("acme", "shop")}
	html := rendered(t, stateCard(posted(t, nil), connectors.Connector{Status: status}))
	if strings.Contains(html, "<button") || strings.Contains(html, "POST /v1") {
		t.Errorf("the card has a button, or the API's advice: %s", html)
	}
}

func TestChartFillsItsGridButDoesNotMagnifyNoise(t *testing.T) {
	start := time.Now()
	history := []connectors.Sample{
		{At: start},
		{At: start.Add(time.Minute), EventsPerSecond: 200, LagSeconds: 1},
	}
	if got := throughputChart(history); got.line != "M0.0 100.0L600.0 0.0" || got.top != "200 events/s" {
		t.Errorf("the throughput is drawn as %q, up to %q", got.line, got.top)
	}
	if got := lagChart(connectors.Status{}, history).line; got != "M0.0 100.0L600.0 90.0" {
		t.Errorf("a second of lag is drawn as %q", got)
	}
	if got := throughputChart(history[:1]).line; got != "" {
		t.Errorf("one sample is drawn as %q", got)
	}
}

func TestTailKeepsTheNewestEvents(t *testing.T) {
	var buffer tailBuffer
	for offset := range int64(100) {
		buffer.add(connectors.Event{Offset: offset, Value: json.RawMessage(`{}`)})
	}
	events := buffer.take()
	if len(events) != tailBatch || events[tailBatch-1].Offset != 99 || len(buffer.take()) > 0 {
		t.Errorf("it kept %v", events)
	}
}

func TestTailHidesOnlyATombstoneThatFollowsItsDelete(t *testing.T) {
	for op, want := range map[string]int{"d": 1, "c": 2} {
		var buffer tailBuffer
		envelope := `{"op":"` + op + `","source":{"connector":"postgresql"}}`
		buffer.add(connectors.Event{Value: json.RawMessage(envelope)})
		buffer.add(connectors.Event{})
		if got := len(buffer.take()); got != want {
			t.Errorf("after the op %s, it shows %d events", op, got)
		}
	}
}
