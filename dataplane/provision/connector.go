package provision

import (
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/pipeline"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// Connector is one epoch of a connector, with what it takes to reach its database.
type Connector struct {
	ID    connectors.ID
	Epoch int64
	// Spec has its secrets.
	Spec    connectors.Spec
	Adapter source.Adapter
	Dial    source.DialFunc
}

// Objects lists what the epoch needs on the database, in the order in which it is made.
func (c Connector) Objects() []source.Object { return c.Adapter.Objects(c.Spec.Source, c.ID, c.Epoch) }

// OpenAdmin prepares to administer the database. The caller closes the result.
func (c Connector) OpenAdmin() (source.Admin, error) {
	return c.Adapter.OpenAdmin(c.Spec.Source, c.Dial)
}

// PipelineConfig returns the part of a pipeline's configuration that says what to read.
// The caller adds where the records go, their limits and the log.
func (c Connector) PipelineConfig(resolved connectors.ResolvedSpec) pipeline.Config {
	return pipeline.Config{
		ID:          c.ID,
		Adapter:     c.Adapter,
		Source:      c.Spec.Source,
		Dial:        c.Dial,
		Registry:    c.Spec.Format.Registry,
		Resolved:    resolved,
		Epoch:       c.Epoch,
		BufferBytes: pipeline.DefaultBufferBytes,
	}
}
