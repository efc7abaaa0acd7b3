package health

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var errDown = errors.New("down")

// giving returns a check with these results in turn, of which the last repeats.
func giving(dependency Dependency, results ...error) Check {
	return Check{Dependency: dependency, Try: func(context.Context) error {
		result := results[0]
		if len(results) > 1 {
			results = results[1:]
		}
		return result
	}}
}

func TestProbeReportsTheDependenciesThatItIsAskedAbout(t *testing.T) {
	checks := Checks{giving(Database, nil), giving(Kafka, errDown)}
	for query, want := range map[string]string{"": "503 kafka: down\n", "only=database": "200 ", "only=temporal": "400 "} {
		response := httptest.NewRecorder()
		checks.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), "GET", "/?"+query, nil))
		if got := fmt.Sprint(response.Code, " ", response.Body); !strings.HasPrefix(got, want) {
			t.Errorf("%q gives %q", query, got)
		}
	}
}

func TestHangingChecksTimeOutTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hang := func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}
		began := time.Now()
		failures := Checks{{Database, hang}, {Kafka, hang}}.Failures(t.Context(), "")
		if len(failures) != 2 || time.Since(began) != checkTimeout {
			t.Errorf("got %v after %s", failures, time.Since(began))
		}
	})
}

func TestAwaitEndsAtSuccessOrWhenWaitingIsPointless(t *testing.T) {
	unfit := &UnfitError{Reason: "too old"}
	for name, c := range map[string]struct {
		check Check
		want  error
	}{
		"comes up":   {giving(Kafka, errDown, errDown, nil), nil},
		"is unfit":   {giving(Kafka, errDown, fmt.Errorf("check: %w", unfit), nil), unfit},
		"stays down": {giving(Kafka, errDown), context.DeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if err := c.check.Await(ctx, slog.New(slog.DiscardHandler)); !errors.Is(err, c.want) {
				t.Errorf("%s: got %v", name, err)
			}
		})
	}
}

func TestChecksRunAtAScrapeButNotAtRegistration(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(Checks{giving(Kafka, errDown, nil)}.Figures("worker"))
	for _, want := range []float64{0, 1} {
		families, err := registry.Gather()
		if err != nil {
			t.Fatal(err)
		}
		if got := families[0].GetMetric()[0].GetGauge().GetValue(); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
