// Package health says whether a process can do its work, to probes and to Prometheus.
package health

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Dependency is a service that Headgate needs.
type Dependency string

// The dependencies.
const (
	Database Dependency = "database"
	Temporal Dependency = "temporal"
	Kafka    Dependency = "kafka"
)

// Title returns its name as it is written at the start of a sentence.
func (d Dependency) Title() string { return titles[d] }

var titles = map[Dependency]string{Database: "The control database", Temporal: "Temporal", Kafka: "Kafka"}

// Check tests one dependency. Try returns nil if the process can use it.
type Check struct {
	Dependency Dependency
	Try        func(context.Context) error
}

// Checks has a check for each dependency of a process.
type Checks []Check

// checkTimeout is long enough for Kafka's check to go on to a second broker if a dial to the first times out.
const checkTimeout = 6 * time.Second

// Failure is a check that has failed. Its cause is for the operator alone.
type Failure struct {
	Dependency Dependency
	Cause      error
}

// Failures runs the checks concurrently. If only is not empty, it runs just the check of that dependency.
func (c Checks) Failures(ctx context.Context, only Dependency) []Failure {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	results := make([]Failure, len(c))
	var wg sync.WaitGroup
	for i, check := range c {
		if only == "" || only == check.Dependency {
			wg.Go(func() { results[i] = Failure{check.Dependency, check.Try(ctx)} })
		}
	}
	wg.Wait()
	return slices.DeleteFunc(results, func(f Failure) bool { return f.Cause == nil })
}

// ServeHTTP answers a readiness probe, with the causes of any failures.
func (c Checks) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	only := Dependency(r.FormValue("only"))
	if only != "" && !slices.ContainsFunc(c, func(check Check) bool { return check.Dependency == only }) {
		http.Error(w, "only must name a dependency of this process: try only=database", http.StatusBadRequest)
		return
	}
	failures := c.Failures(r.Context(), only)
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if len(failures) > 0 {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	for _, f := range failures {
		fmt.Fprintf(w, "%s: %s\n", f.Dependency, f.Cause)
	}
}
