package mysql

import (
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
)

// errOtherHistory is the gap that GTIDs alone do not show.
var errOtherHistory = connectors.Gap("The source's binlog has another transaction under a GTID that Headgate has " +
	"sent: the server was restored or reset, or is a promoted replica that had not received that transaction.")

// history makes sure that a stream goes on in the binlog that the checkpoint is of.
//
// A server that has been restored gives its GTIDs out again, and once it has passed the checkpoint it would skip the
// new transactions without a word. So each stream begins one transaction early, and that must come as it did before.
type history struct {
	// replayFrom is the checkpoint's set without that transaction, and without the undecided XA transactions.
	replayFrom gtid.Set
	// expected is that transaction until it has come. It is zero if the binlog no longer has it.
	expected identified
	// prepared has those XA transactions that the binlog still has.
	prepared []gtid.ID
}

func newHistory(read gtid.Set, from state, purged gtid.Set) history {
	h := history{replayFrom: read}
	if !from.Last.ID.IsZero() && !purged.Contains(from.Last.ID) {
		h.expected = from.Last
		h.replayFrom = read.Without(from.Last.ID)
	}
	h.prepared = slices.DeleteFunc(slices.Clone(from.Prepared), purged.Contains)
	for _, id := range h.prepared {
		h.replayFrom = h.replayFrom.Without(id)
	}
	return h
}

// checkStart takes each transaction as it begins. isKnown says that the checkpoint has its number.
func (h *history) checkStart(id gtid.ID, isKnown bool) error {
	// MySQL's set says which transactions there are. MariaDB's has only the last number of each domain.
	if !id.IsDomain {
		return nil
	}
	isDue := !h.expected.ID.IsZero() && id.Origin == h.expected.ID.Origin
	switch {
	case isDue && id.Number >= h.expected.ID.Number && id != h.expected.ID:
		return errOtherHistory
	case isKnown && !isDue && (h.replayFrom.Contains(id) || len(h.prepared) == 0):
		return connectors.Gap("The source's binlog has the GTID %s after a higher one of its domain, so positions in it "+
			"have no order. Set gtid_strict_mode, and give each server that takes writes its own gtid_domain_id.", id)
	default:
		return nil
	}
}

// checkReplayed takes a transaction that the checkpoint has, once it has been read whole.
func (h *history) checkReplayed(replayed identified) error {
	if replayed.ID != h.expected.ID {
		return nil
	}
	if h.expected.Fingerprint != 0 && h.expected != replayed {
		return errOtherHistory
	}
	h.expected = identified{}
	return nil
}
