package provision

import (
	"context"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/registry"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// Preflight checks a spec against all that it depends on: the database, the schema registry, and Kafka.
type Preflight struct {
	Adapter source.Provisioner
	// Dial reaches both the database and the schema registry.
	Dial source.DialFunc
	// Adoptable returns the topics that a connector with that source may take over.
	Adoptable func(ctx context.Context, src connectors.Source) (map[string]connectors.ExistingTopic, error)
	// WithoutSizes says that Kafka does not tell the size of topics. No storage limit holds then, so the estimate of
	// the first snapshot is dropped.
	WithoutSizes bool
}

// Run changes nothing. Whatever is wrong with the spec, the database or the registry is a failed check, not an error.
func (p Preflight) Run(
	ctx context.Context, spec connectors.Spec, options source.PreflightOptions,
) (source.Findings, error) {
	found, err := p.Adapter.Preflight(ctx, spec, p.Dial, options)
	if err != nil {
		return source.Findings{}, err
	}
	if spec.Format.Registry != "" && !options.OnlyDiscovers() {
		p.checkRegistry(ctx, spec.Format.Registry, &found.Checks)
	}
	if p.WithoutSizes {
		found.Snapshot = source.Estimate{}
	}
	found.Existing, err = p.Adoptable(ctx, spec.Source)
	if err != nil {
		return source.Findings{}, err
	}
	return found, nil
}

func (p Preflight) checkRegistry(ctx context.Context, url string, checks *connectors.Checks) {
	remote := registry.At(url, p.Dial)
	defer remote.Close()
	if err := remote.Check(ctx); err != nil {
		_, reason := connectors.Explain(err)
		const fix = "Correct format.registry. Without it, a tenant's connector uses the built-in registry."
		checks.Fail("registry", fix, "%s", reason)
		return
	}
	checks.Pass("registry", "The schema registry answers.")
}

// RequireReached returns an error that clears by itself if the database did not answer the preflight.
func RequireReached(found source.Findings) error {
	if !found.Reached {
		return connectors.Retry("%s", found.Checks.Failed())
	}
	return nil
}
