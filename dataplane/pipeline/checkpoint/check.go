package checkpoint

import (
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/source"
)

// Check is a comparison of a table with its topic that is due, to settle one or more findings. The table's changes
// flow meanwhile. A further finding replaces the check by a new one, so a comparison that began too early to see
// that finding settles nothing.
type Check struct {
	Causes []source.Cause `json:"causes"`
	// Divergence and Reason are those of the worst finding.
	Divergence source.Divergence `json:"divergence"`
	Reason     string            `json:"reason"`
	// Repair says that the differences are to be sent. Otherwise they are only looked for.
	Repair bool `json:"repair,omitempty"`
	// Requested says that a person has asked for the topic to be healed, which allows deletes and any amount of storage.
	Requested bool `json:"requested,omitempty"`
}

// Has reports whether something is true of any of the check's causes.
func (c *Check) Has(matches func(source.Cause) bool) bool {
	return slices.ContainsFunc(c.Causes, matches)
}

// IsOnly reports whether the check has no cause but these.
func (c *Check) IsOnly(causes ...source.Cause) bool {
	return !c.Has(func(cause source.Cause) bool { return !slices.Contains(causes, cause) })
}

// IsRoutine reports whether nothing is known to have changed the table's rows without events.
func (c *Check) IsRoutine() bool {
	return c.IsOnly(source.Maintenance, source.Truncation, source.IncompleteRecords)
}

// FollowsCascade reports whether a cascade is the only known way in which rows may have left the table.
func (c *Check) FollowsCascade() bool {
	return slices.Contains(c.Causes, source.Cascade) &&
		c.IsOnly(source.Cascade, source.Maintenance, source.ColumnAdded, source.ColumnChanged)
}

// Finding returns the check's findings as one.
func (c *Check) Finding() source.Finding {
	finding := source.Finding{Cause: source.LostEvents, Divergence: c.Divergence, Reason: c.Reason}
	if c.IsRoutine() && c.Has(source.Cause.IsSuspicion) {
		finding.Cause = source.Maintenance
	}
	return finding
}
