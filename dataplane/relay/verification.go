package relay

import (
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	// A verification lists at most this many keys of each fault and table, and this many bytes of them in all.
	listedKeys  = 100
	listedBytes = 64 << 10
	// mendedBytes bounds the keys that one pass of a repair holds.
	mendedBytes = 32 << 20
)

// comparisons bounds the disk and memory that a process gives to them.
var comparisons = make(chan struct{}, 2)

// startVerification starts the pruning that a copy needs, or else the next verification once no copy is running.
func (st *steward) startVerification() {
	if st.verifying || st.window != nil {
		return
	}
	if i := slices.IndexFunc(*st.cp.tables, func(t *table) bool { return t.at(pruning) }); i >= 0 && !st.cp.setup.Paused {
		st.prune((*st.cp.tables)[i])
		return
	}
	if len(st.cp.setup.Verifications) == 0 || st.copiesLeft() && !st.cp.setup.Paused {
		return
	}
	order := st.cp.setup.Verifications[0]
	tables := st.selected(order.Tables)
	st.verifying = true
	st.background(func() (errand, error) {
		result, room := &connectors.Verification{ID: order.ID, Repair: order.Repair, State: connectors.Equal}, listedBytes
		for _, t := range tables {
			one, err := st.verifyTable(t.Topic, order.Repair, false, &room)
			if err != nil {
				return errand{}, err
			}
			result.Add(one)
		}
		return errand{run: func() error {
			st.verifying = false
			st.cp.editSetup(func(s *setup) { s.Verifications = s.Verifications[1:] })
			st.cp.notify(connectors.Notice{Kind: tenants.VerificationEnded, Message: result.Summary(), Verification: result})
			return nil
		}}, nil
	})
}

// prune deletes from a topic the keys that its table lacks, where a truncate cannot.
func (st *steward) prune(t *table) {
	st.verifying = true
	st.background(func() (errand, error) {
		result, err := st.verifyTable(t.Topic, true, true, new(int))
		return errand{run: func() error {
			if st.verifying = false; st.cp.table(t.Topic).Copy != t.Copy {
				return nil
			}
			if result.Rows == 0 && result.Note != "" || result.State == connectors.Different {
				st.setPlan(t.Topic, nil)
				st.cp.edit(t.Topic, func(t *table) { t.Damage = intact })
				st.damage(t.Topic, rowsLost, true, "The keys that %s lacks could not be deleted from its topic. %s", t.Name, result.Note)
			} else {
				st.endCopy(t.Topic)
			}
			return nil
		}}, err
	})
}

// verifyTable runs in the background. It repairs in passes, each for as many keys as it can hold.
func (st *steward) verifyTable(topic string, repair, pruning bool, room *int) (first connectors.TableVerification, err error) {
	for pass := 0; ; pass++ {
		c := comparer{steward: st, topic: topic, pruning: pruning, room: room}
		if repair {
			c.wrong = map[string]format.Orphan{}
		}
		if err := c.compare(); err != nil {
			return first, err
		}
		if pass == 0 {
			first = c.result
		}
		if room = new(int); !repair || c.result.Differences() == 0 {
			if pass > 0 && c.result.State != connectors.Inconclusive {
				first.State = connectors.Repaired
			}
			return first, nil
		}
		mended, err := c.repair()
		if err != nil || !mended || !c.overflowed {
			if mended {
				first.State = connectors.Repaired
			}
			first.Note = c.result.Note
			return first, err
		}
	}
}
