package pipeline

import (
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// A verification lists at most this many keys of each fault and table, and this many bytes of them in all.
const (
	listedKeys  = 100
	listedBytes = 64 << 10
)

// verifier is a steward's state for comparisons, of which it runs one at a time.
type verifier struct {
	verifying bool
	watch     *changeWatch
	// checkAfter gives, by topic, when its next check may begin.
	checkAfter map[string]time.Time

	// waitingOrder is the id of the verification that is next. It waits for a survey beyond the surveysAtOrder that had
	// begun, so that it goes by the tables as they are, and for about one round of the checks that this calls for.
	waitingOrder     string
	surveysAtOrder   int
	checksSinceOrder int
}

// startComparison starts the pruning that a copy needs, or else, once no copy is running, a check or a verification.
func (st *steward) startComparison() {
	paused := st.cp.setup.Paused
	if st.verifying || st.window != nil {
		return
	}
	if i := slices.IndexFunc(*st.cp.tables, func(t *table) bool { return t.at(pruning) }); i >= 0 && !paused {
		st.prune((*st.cp.tables)[i])
		return
	}
	if st.copiesLeft() && !paused {
		return
	}

	orders := st.cp.setup.Verifications
	if len(orders) > 0 && orders[0].ID != st.waitingOrder {
		st.waitingOrder = orders[0].ID
		st.surveysAtOrder = st.surveysBegun
		st.checksSinceOrder = 0
		st.urgent = true
	}
	checksFirst := !paused && st.checksLeft() && (len(orders) == 0 || st.checksSinceOrder <= len(*st.cp.tables))
	switch next := st.nextCheck(); {
	case checksFirst && next != nil:
		st.checksSinceOrder++
		st.startCheck(next)
	case !checksFirst && len(orders) > 0 && st.surveysEnded > st.surveysAtOrder:
		st.startVerification(orders[0])
	}
}

func (st *steward) startVerification(order connectors.Command) {
	tables := st.selected(order.Tables)
	plan := st.planner // a copy, for the goroutine
	st.verifying = true
	st.background(func() (errand, error) {
		result, room := &connectors.Verification{ID: order.ID, Repair: order.Repair, State: connectors.Equal}, listedBytes
		for _, t := range tables {
			one := st.verifyTable(&plan, t, order.Repair, &room)
			result.Add(one)
			if err := st.call(0, func() error {
				st.noteVerified(t, one)
				return nil
			}); err != nil {
				return errand{}, err
			}
		}
		return errand{run: func() error {
			st.verifying = false
			st.waitingOrder = ""
			st.cp.editSetup(func(s *setup) { s.Verifications = s.Verifications[1:] })
			st.cp.notify(connectors.Notification{Kind: tenants.VerificationEnded, Message: result.Summary(), Verification: result})
			return nil
		}}, nil
	})
}

// noteVerified clears the doubt that a table had when its verification began, unless more has been found since.
func (p *planner) noteVerified(then *table, found connectors.TableVerification) {
	t := p.cp.table(then.Topic)
	inDoubt := t.Damage > intact || t.Check != nil
	unchanged := t.Traits.Fingerprint == then.Traits.Fingerprint && t.Entry == then.Entry && t.Check == then.Check && t.Damage == then.Damage && t.Copy == nil
	if inDoubt && unchanged && found.Unjudged == 0 && (found.State == connectors.Equal || found.State == connectors.Repaired) {
		p.settle(t.Topic)
	}
}

// verifyTable runs in the background.
func (st *steward) verifyTable(p *planner, t *table, repair bool, listRoom *int) connectors.TableVerification {
	keeps := p.onDrop(t) == connectors.KeepOnDrop
	var result outcome
	switch {
	case !p.canRead:
		result.err = cannotCompare("Its records do not go to Kafka, and cannot be read back.")
	case !p.comparable(t):
		result.err = cannotCompare("Its transforms or its encoding make records that do not stand for its rows.")
	case t.Damage == dropped:
		result.err = cannotCompare("The table %s was dropped.", t.Name)
	case t.Damage == unkeyed:
		result.err = cannotCompare("%s", t.Stale)
	case t.Copy != nil && t.Copy.Owed:
		result.err = cannotCompare("Its copy has not ended.")
	default:
		c := newComparer(st, t.Topic, policy{updates: repair, inserts: repair, deletes: repair && !keeps})
		c.listRoom = listRoom
		result = c.run()
	}

	shown := result.TableVerification
	shown.Table, shown.Topic = t.Name.String(), p.course(t.Route).Topic
	if keeps {
		shown.Kept, shown.Extra, shown.ExtraKeys = shown.Extra, 0, nil
	}
	switch {
	case result.err != nil:
		_, shown.Note = connectors.Explain(result.err)
	case repair && shown.Differences() > 0 && !t.keyed():
		shown.Note = "Without a primary key, single rows cannot be sent again. Ask for a snapshot."
	case result.refused:
		shown.Note = "Some of its rows cannot be sent, and are named in the topic of dead letters. The rest was repaired."
	case shown.Unjudged > 0:
		shown.Note = "The topic's oldest records have expired, so the rows that it lacks cannot be judged. A snapshot would send them again."
	case shown.Missing > 0 && p.spec.Snapshot.Mode == connectors.SnapshotNever:
		shown.Note = "Since snapshot.mode is never, rows older than the connector are missing."
	}
	switch {
	case shown.Differences() > 0 && repair && t.keyed() && result.err == nil && !result.refused:
		shown.State = connectors.Repaired
	case shown.Differences() > 0:
		shown.State = connectors.Different
	case result.err != nil || shown.Unjudged > 0:
		shown.State = connectors.Inconclusive
	default:
		shown.State = connectors.Equal
	}
	return shown
}

// prune follows a copy with deletes for the keys that its table lacks.
func (st *steward) prune(t *table) {
	st.verifying = true
	c := newComparer(st, t.Topic, policy{updates: true, inserts: true, deletes: true, needsAllKeys: st.canTruncate(t)})
	st.background(func() (errand, error) {
		result := c.run()
		state, failure := connectors.Explain(result.err)
		if result.err != nil && state != connectors.Blocked {
			sleep(st.ctx, time.Second)
		}
		return errand{run: func() error {
			st.verifying = false
			switch {
			case st.cp.table(t.Topic).Copy != t.Copy, result.err != nil && state != connectors.Blocked:
			case (result.err != nil || result.expired) && st.canTruncate(t):
				st.copyBehindTruncate(t)
			case result.err != nil:
				st.setPlan(t.Topic, nil)
				st.ask(t.Topic, rowsLost, "The keys that %s lacks could not be deleted from its topic. %s", t.Name, failure)
			default:
				st.endCopy(t.Topic)
			}
			return nil
		}}, st.ctx.Err()
	})
}
