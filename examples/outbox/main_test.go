package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/headgate-cdc/headgate/dataplane/engine"
)

func TestEventsArePostedInOrderUpToOneThatIsRefused(t *testing.T) {
	received := make(chan string, 3)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- fmt.Sprintf("%s %s %s", r.URL.Path, r.Header.Get("Idempotency-Key"), body)
		if r.URL.Path == "/refused" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	event := func(topic, id string) engine.Record {
		return engine.Record{Topic: topic, Value: json.RawMessage(`{}`), Headers: map[string]string{"id": id}}
	}
	batch := []engine.Record{event("order", "1"), {Topic: "schema-changes"}, event("refused", "2"), event("order", "3")}
	err := postTo(receiver.URL)(t.Context(), batch)
	receiver.Close()
	close(received)

	var got []string
	for request := range received {
		got = append(got, request)
	}
	if err == nil || !slices.Equal(got, []string{"/order 1 {}", "/refused 2 {}"}) {
		t.Errorf("got %q, and the error %v", got, err)
	}
}
