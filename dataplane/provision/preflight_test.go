package provision

import (
	"context"
	"errors"
	"net"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// estimating is an adapter whose preflight only estimates a snapshot.
type estimating struct{ source.Provisioner }

func (estimating) Preflight(
	context.Context, connectors.Spec, source.DialFunc, source.PreflightOptions,
) (source.Findings, error) {
	return source.Findings{Reached: true, Snapshot: source.Estimate{Rows: 5}}, nil
}

// newPreflight dials nothing: its registry can never be reached.
func newPreflight() Preflight {
	return Preflight{
		Adapter: estimating{},
		Dial:    func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no network") },
		Adoptable: func(context.Context, connectors.Source) (map[string]connectors.ExistingTopic, error) {
			return map[string]connectors.ExistingTopic{"old": {Partitions: 2}}, nil
		},
	}
}

func TestPreflightAddsKafkasTopicsAndEstimatesOnlyUnderAStorageLimit(t *testing.T) {
	for withoutSizes, rows := range map[bool]int64{false: 5, true: 0} {
		p := newPreflight()
		p.WithoutSizes = withoutSizes
		found, err := p.Run(t.Context(), specOf("public.a"), source.PreflightOptions{})
		must(t, err)
		requireEqual(t, rows, found.Snapshot.Rows)
		requireEqual(t, 2, found.Existing["old"].Partitions)
	}
}

func TestRegistryThatIsDownFailsASpecButNoDiscovery(t *testing.T) {
	spec := specOf("public.a")
	spec.Format.Registry = "http://127.0.0.1"
	for strict, failures := range map[bool]int{true: 1, false: 0} {
		found, err := newPreflight().Run(t.Context(), spec, source.PreflightOptions{Running: true, Strict: strict})
		must(t, err)
		requireEqual(t, failures, len(found.Checks.Failed()))
	}
}
