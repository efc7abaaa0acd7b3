// Package inspection is the part of a preflight that is the same for every kind of database: which tables are checked
// together and which are skipped, what a table's entry in the spec must fulfil, and how large a snapshot will be.
// An adapter's preflight reads the catalog, and adds the checks of its own kind of server.
package inspection

import (
	"context"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/match"
)

const timeout = 30 * time.Second

// Inspection is one run of the checks.
//
// The checks go from the connection to the server and then to each table. A check that finds a problem records it,
// with its fix, and returns nil, so that one run shows every problem. A method returns an error only if the run cannot
// go on, and that error becomes a last failed check.
type Inspection struct {
	Spec    connectors.Spec
	Options source.PreflightOptions
	Found   source.Findings
	// Conflicts has what is wrong with how the spec selects each table. Select makes it.
	Conflicts match.Conflicts

	// guarded has the tables checked so far of which the spec hides something.
	guarded []guardedTable
}

// Run gives check a limited time. If that returns an error, explain words it as a failed check.
// Run itself fails only if ctx ends.
func (in *Inspection) Run(
	ctx context.Context, check func(context.Context) error, explain func(error) (name, message, fix string),
) error {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := check(bounded)
	in.Found.Reached = err == nil
	if err != nil {
		name, message, fix := explain(err)
		in.Fail(name, fix, "%s", message)
	}
	return ctx.Err()
}

// Fail records a problem.
func (in *Inspection) Fail(check, fix, format string, args ...any) {
	in.Found.Checks.Fail(check, fix, format, args...)
}

// Warn records something that the tenant should know.
func (in *Inspection) Warn(check, fix, format string, args ...any) {
	in.Found.Checks.Warn(check, fix, format, args...)
}

// Pass does nothing if the check already has a result, so it needs no condition after Fail or Warn.
func (in *Inspection) Pass(check, format string, args ...any) {
	in.Found.Checks.Pass(check, format, args...)
}

// Separately runs some checks and returns their results, instead of adding them to the findings.
func (in *Inspection) Separately(check func()) connectors.Checks {
	earlier := in.Found.Checks
	in.Found.Checks = nil
	check()
	results := in.Found.Checks
	in.Found.Checks = earlier
	return results
}

// TakesSnapshots reports whether the spec has the existing rows read.
func (in *Inspection) TakesSnapshots() bool { return in.Spec.Snapshot.Mode != connectors.SnapshotNever }

// IsRouted reports whether a table already has a topic, and keeps it under this spec.
func (in *Inspection) IsRouted(table source.SelectedTable) bool {
	return table.KeepsRoute(in.Spec, in.Options.Routes)
}

// CheckTLS judges a connection that was made to an endpoint under an sslmode.
func (in *Inspection) CheckTLS(at connectors.Endpoint, mode connectors.SSLMode, encrypted bool) {
	const fix = "Remove sslmode from source.url, and put a private CA's certificate in source.tls.ca."
	switch {
	case mode == connectors.SSLVerifyCA || mode == connectors.SSLVerifyFull:
		in.Pass("tls", "The connection is encrypted and the server's certificate is verified.")
	case at.IsLoopback():
		in.Pass("tls", "The connection stays on this machine.")
	case encrypted:
		in.Warn("tls", fix, "The connection is encrypted, but the server's certificate is not verified.")
	default:
		in.Warn("tls", fix, "The connection is not encrypted.")
	}
}
