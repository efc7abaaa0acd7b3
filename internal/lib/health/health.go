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

// Title is how a sentence names it.
func (d Dependency) Title() string {
	return map[Dependency]string{Database: "The control database", Temporal: "Temporal", Kafka: "Kafka"}[d]
}

// Check returns an error unless a dependency serves as it must.
type Check struct {
	Dependency Dependency
	Try        func(context.Context) error
}

// Checks is all that a process needs.
type Checks []Check

// patience outlasts one broker that does not answer a dial.
const patience = 6 * time.Second

// Failure is a check that has failed. Its cause is for the operator alone.
type Failure struct {
	Dependency Dependency
	Cause      error
}

// Failures runs the checks side by side: all, or if only is not empty, that one.
func (c Checks) Failures(ctx context.Context, only Dependency) []Failure {
	ctx, cancel := context.WithTimeout(ctx, patience)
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
		http.Error(w, "only names nothing that this process needs: try only=database", http.StatusBadRequest)
		return
	}
	failures := c.Failures(r.Context(), only)
	if w.Header().Set("Content-Type", "text/plain; charset=utf-8"); len(failures) > 0 {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	for _, f := range failures {
		fmt.Fprintf(w, "%s: %s\n", f.Dependency, f.Cause)
	}
}
