package client

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return New(server.URL+"/", "hg_key")
}

func errorOf[T any](_ T, err error) error { return err }

func TestRequestsHaveTheirMethodPathAndKey(t *testing.T) {
	requests := make(chan string, 1)
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "Bearer hg_key" {
			t.Errorf("the authorization is %q", got)
		}
		body, _ := io.ReadAll(r.Body)
		requests <- strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Method, r.RequestURI, body))
		fmt.Fprint(w, "{}")
	})
	sends := func(err error, want string) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		if got := <-requests; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	ctx := t.Context()
	sends(errorOf(c.Connector(ctx, "acme", "../x?y")), "GET /v1/tenants/acme/connectors/..%2Fx%3Fy")
	sends(errorOf(c.Pause(ctx, "acme", "shop")), "POST /v1/tenants/acme/connectors/shop/pause")
	sends(errorOf(c.DeleteConnector(ctx, "acme", "shop", DeleteTopics, AbandonSource)),
		"DELETE /v1/tenants/acme/connectors/shop?topics=delete&source=abandon")
	sends(errorOf(c.Keys(ctx, Operator)), "GET /v1/keys")
	sends(errorOf(c.Keys(ctx, "acme")), "GET /v1/tenants/acme/keys")
	sends(errorOf(c.ChangeTenant(ctx, "acme", tenants.Change{Plan: "gold"})), `PATCH /v1/tenants/acme {"plan":"gold"}`)
}

func TestETagIsReadAndSentOnlyByTheConditionalClient(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("If-Match") == `"7"` {
			w.WriteHeader(http.StatusPreconditionFailed)
		}
		w.Header().Set("ETag", `"7"`)
		fmt.Fprint(w, `{"name":"gold"}`)
	})
	plan, err := c.Plan(t.Context(), "gold")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.IfMatch(plan.ETag).PutPlan(t.Context(), plan); StatusOf(err) != http.StatusPreconditionFailed {
		t.Errorf("the conditional change gives %v", err)
	}
	if _, err := c.PutPlan(t.Context(), plan); err != nil {
		t.Errorf("the plain change gives %v", err)
	}
}

func TestAnswersThatAreNotHeadgates(t *testing.T) {
	for status, want := range map[int]string{502: "GET /v1/me: 502 Bad Gateway", 200: "does not answer as Headgate"} {
		c := serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>", status) })
		if _, err := c.Identity(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%d gives %v", status, err)
		}
	}
}

func TestOnlyTheRateLimitIsRetriedAndNotForEver(t *testing.T) {
	defer func(pause time.Duration) { whenRateLimited.Pause = pause }(whenRateLimited.Pause)
	whenRateLimited.Pause = 0
	for status, want := range map[int]int32{429: 5, 500: 1} {
		var tries atomic.Int32
		c := serve(t, func(w http.ResponseWriter, r *http.Request) {
			tries.Add(1)
			if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), "acme") {
				t.Errorf("the body is %q", body)
			}
			w.WriteHeader(status)
		})
		_, err := c.CreateTenant(t.Context(), tenants.Request{Name: "acme"})
		if StatusOf(err) != status || tries.Load() != want {
			t.Errorf("%d gives %v after %d tries", status, err, tries.Load())
		}
	}
}

func TestListGoesThroughItsPagesAndEndsAtAnError(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.FormValue("after") {
		case "":
			fmt.Fprint(w, `{"items":[{"name":"a"},{"name":"b"}],"next":"b&c"}`)
		case "b&c":
			fmt.Fprint(w, `{"items":[{"name":"c"}],"next":"d"}`)
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	var got []string
	for plan, err := range c.Plans(t.Context()) {
		got = append(got, fmt.Sprintf("%s/%d", plan.Name, StatusOf(err)))
	}
	if !slices.Equal(got, []string{"a/0", "b/0", "c/0", "/503"}) {
		t.Errorf("got %q", got)
	}
}

func TestEventsEndWithTheServersProblemOrTheBreak(t *testing.T) {
	const record = "data: {\"topic\":\"orders\"}\n\n"
	for ending, expected := range map[string]func(error) bool{
		"": func(err error) bool { return errors.Is(err, io.EOF) },
		"event: error\ndata: {\"status\":403}\n\n" + record: func(err error) bool { return StatusOf(err) == 403 },
	} {
		c := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, record, ending) })
		events, err := c.Events(t.Context(), "acme", "shop", connectors.Tail{})
		if err != nil {
			t.Fatal(err)
		}
		var topics []string
		var last error
		for event, err := range events {
			topics = append(topics, event.Topic)
			last = err
		}
		if !slices.Equal(topics, []string{"orders", ""}) || !expected(last) {
			t.Errorf("got %q, and then %v", topics, last)
		}
	}
}
