package chaos

import (
	"context"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/integration/harness"
)

// requireNothingLeft deletes every tenant, and looks for what stays.
func (r *run) requireNothingLeft() {
	sources, living := []*source{r.source}, slices.Clone(r.others)
	for _, other := range r.others {
		sources = append(sources, other.source)
	}
	if r.subject != nil {
		living = append(living, r.subject)
	}
	var left []string
	look := func(ctx context.Context) (err error) {
		left, err = r.kafka.leftovers(ctx)
		for _, s := range sources {
			left = append(left, s.db.leftovers()...)
		}
		for _, p := range slices.Concat(r.servers, r.workers) {
			left = append(left, r.strayGoroutines(p)...)
		}
		return err
	}
	// The look must be able to find each kind.
	kinds := []string{"topic ", "login ", "ACL ", "quota ", "goroutine "}
	for _, t := range living {
		kinds = append(kinds, t.db.leftoverKinds()...)
	}
	eventually(r.t, func(ctx context.Context) error {
		err := look(ctx)
		for _, kind := range kinds {
			if err == nil {
				err = harness.Unless(slices.ContainsFunc(left, func(thing string) bool { return strings.HasPrefix(thing, kind) }),
					"the tenants seem to have no %s", kind)
			}
		}
		return err
	})
	for _, t := range living {
		r.retire(t)
	}
	if err := await(r.t, func(ctx context.Context) error {
		err := look(ctx)
		return harness.Unless(err == nil && len(left) == 0, "%v", err)
	}); err != nil {
		tally.add(outcome{leftovers: len(left)})
		r.t.Fatalf("left behind (%v):\n%s", err, strings.Join(left, "\n"))
	}
}

var ofAConnector = regexp.MustCompile(`headgate/dataplane/[\w/]+\.`)

// strayGoroutines returns the stacks of all that serves a connector, and of any pool or Kafka client beyond the
// process's own.
func (r *run) strayGoroutines(p *process) (stray []string) {
	response, err := http.DefaultClient.Do(harness.Must(http.NewRequestWithContext(r.t.Context(), http.MethodGet,
		"http://"+p.profiles+"/debug/pprof/goroutine?debug=2", nil))(r.t))
	harness.Check(r.t, err)
	defer response.Body.Close()
	own := map[string]int{"pgxpool.(*Pool).backgroundHealthCheck": 1, "kgo.(*Client).updateMetadataLoop": 0}
	if slices.Contains(r.servers, p) {
		own["kgo.(*Client).updateMetadataLoop"] = 1
	}
	for stack := range strings.SplitSeq(string(harness.Must(io.ReadAll(response.Body))(r.t)), "\n\n") {
		isStray := ofAConnector.MatchString(stack)
		for loop := range own {
			if strings.Contains(stack, loop+"(") {
				own[loop]--
				isStray = isStray || own[loop] < 0
			}
		}
		if isStray {
			stray = append(stray, stack)
		}
	}
	return stray
}
