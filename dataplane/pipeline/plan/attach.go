package plan

import (
	"github.com/headgate-cdc/headgate/dataplane/pipeline/checkpoint"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

// A drain ends an epoch at a consistent snapshot, with each table's checksum in the checkpoint. An attached epoch
// begins at a consistent snapshot too. Where the two checksums agree, the topic is still the table, whatever server
// that is on now.

// NoChecksum stands for a checksum that the request for the drain has skipped.
const NoChecksum = "unchecked"

// planAttached decides what a table needs that had its topic in the drained epoch.
func (p *Planner) planAttached(t, drained *checkpoint.Table, sameTopics bool) {
	switch {
	case drained.Checksum == "":
		p.Doubt(t.Topic, Lost(source.RowsDiffer, "%s needed a snapshot before the drain.", t.Name))
	case !sameTopics || !drained.Choice.Equal(t.Choice):
		p.Doubt(t.Topic, Lost(source.RowsDiffer,
			"Since the drain, the topic of %s was deleted, or the spec has changed what is sent of it.", t.Name))
	case drained.Checksum != NoChecksum:
		p.StartSnapshot(t.Topic, checkpoint.Snapshot{Consistent: true, ExpectedChecksum: drained.Checksum})
	}
}

// CompareChecksum takes the checksum of a table that was waiting for one.
func (p *Planner) CompareChecksum(t *checkpoint.Table, checksum string) {
	p.CancelSnapshot(t.Topic)
	if checksum != t.Snapshot.ExpectedChecksum {
		p.Doubt(t.Topic, Lost(source.RowsDiffer, "%s is not as it was at the drain.", t.Name))
	}
}

// forgoChecksum returns the table, which needs a snapshot if it was waiting for its checksum.
func (p *Planner) forgoChecksum(t *checkpoint.Table) *checkpoint.Table {
	if t.AwaitsChecksum() {
		p.Doubt(t.Topic, Broken(source.RowsDiffer, "%s was not compared with what it was at the drain.", t.Name))
	}
	return p.cp.Table(t.Topic)
}
