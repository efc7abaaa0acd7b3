package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/postgres"
	"github.com/headgate-cdc/headgate/dataplane/transform"
	"github.com/headgate-cdc/headgate/internal/source"
)

// survey is one look at the catalog, for what the stream would tell us late or never.
type survey struct {
	// tables is the checkpoint's when the survey began.
	tables   []*table
	captures map[uint32]source.Capture
	// described has the tables whose traits have changed, and those that were asked for.
	described map[uint32]description
	// probes says of each leaf that is new or has a new file whether it has rows from before that.
	probes   map[uint32]source.Probe
	unrouted string
	// visibility is of a snapshot after the rest.
	visibility source.Visibility
}

// takeSurvey describes the tables that have changed, and those that afresh chooses.
func (s *session) takeSurvey(ctx context.Context, tables []*table, afresh func(*table) bool) (v survey, err error) {
	v = survey{tables: tables, described: map[uint32]description{}, probes: map[uint32]source.Probe{}}
	known := map[uint32]string{}
	for _, t := range tables {
		if known[t.OID] = t.Traits.Fingerprint; afresh(t) {
			known[t.OID] = ""
		}
	}
	traits, err := s.db.ChangedTraits(ctx, s.config.Publication, known)
	if err != nil {
		return v, err
	}
	if v.captures, err = s.db.Captures(ctx, s.config.Publication, tableOIDs(tables)); err != nil {
		return v, err
	}
	describer := postgres.NewDescriber(s.db)
	for _, t := range tables {
		d := description{Capture: v.captures[t.OID], traits: traits[t.OID]}
		if d.OID == 0 || d.traits.Fingerprint == "" {
			continue
		}
		if d.shape, err = describer.Describe(ctx, d.Capture, d.traits.Columns); err != nil {
			return v, err
		}
		if v.described[t.OID] = d; d.Partitioned && !afresh(t) {
			if err := s.probeLeaves(ctx, t.Traits, d.traits, v.probes); err != nil {
				return v, err
			}
		}
	}
	routed := append(tableOIDs(tables), s.config.Layout.SignalTable)
	entries := s.config.Layout.Spec.Tables
	if signals := s.config.Layout.Spec.SignalTable; signals != "" {
		entries = append(slices.Clip(entries), connectors.TableEntry{Name: signals})
	}
	if v.unrouted, err = s.db.Unrouted(ctx, entries, routed); err != nil {
		return v, err
	}
	v.visibility, err = source.ReadVisibility(ctx, s.db.Catalog())
	return v, err
}

func (s *session) probeLeaves(ctx context.Context, before, now source.Traits, probes map[uint32]source.Probe) (err error) {
	for _, leaf := range now.Leaves {
		switch old, known := findLeaf(before, leaf.OID); {
		case !known || old.Attached != leaf.Attached:
			probes[leaf.OID], err = s.db.ProbeLeaf(ctx, leaf.OID, leaf.Attached, false)
		case old.File != leaf.File:
			probes[leaf.OID], err = s.db.ProbeLeaf(ctx, leaf.OID, leaf.Version, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// surveyor is a steward's state for surveys.
type surveyor struct {
	surveying, surveyed bool
	nextSurvey          time.Time
	surveyedAt          pglogrepl.LSN
	// urgent says that something has hinted at a change.
	urgent bool
}

func awaitsSurvey(t *table) bool { return t.at(describing) || t.at(confirming) }

// startSurvey starts one if it is due. While the WAL stands still, so does the catalog.
func (st *steward) startSurvey() {
	due := time.Now().After(st.nextSurvey) && st.cp.LSN != st.surveyedAt
	if st.surveying || !due && !st.urgent && !slices.ContainsFunc(*st.cp.tables, awaitsSurvey) {
		return
	}
	st.surveying, st.urgent, st.surveyedAt = true, false, st.cp.LSN
	tables := *st.cp.tables
	st.background(func() (errand, error) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(st.ctx, 2*time.Minute)
		defer cancel()
		v, err := st.session.takeSurvey(ctx, tables, func(t *table) bool { return t.at(describing) })
		took := time.Since(began)
		e := errand{run: func() error {
			st.surveying, st.surveyed, st.nextSurvey = false, true, time.Now().Add(max(watchInterval, 20*took))
			return st.applySurvey(v)
		}}
		if slices.ContainsFunc(tables, v.differs) {
			e.at = v.visibility.Position
		}
		return e, err
	})
}

func (v survey) differs(t *table) bool {
	now, exists := v.captures[t.OID]
	_, described := v.described[t.OID]
	if !exists {
		return t.Damage < dropped
	}
	return described || now.Name != t.Name || t.Damage < unkeyed && (now.Entry != t.Entry || !slices.Equal(now.Key, t.Identity))
}

// applySurvey runs where the stream has passed all that the survey saw.
func (st *steward) applySurvey(v survey) (err error) {
	st.see(v.visibility)
	st.session.status.surveyed(v.unrouted)
	for _, then := range v.tables {
		t := st.cp.table(then.Topic)
		d, described := v.described[t.OID]
		switch now, exists := v.captures[t.OID]; {
		case !exists:
			st.noteDropped(t, st.cp.LSN)
		case t.Reshaped != then.Reshaped && v.differs(then): // the stream may have shown a later shape than the survey did
			st.urgent = true
			continue
		case t.at(describing):
			if t.Copy == then.Copy && described && st.beginHealing(t, d) {
				err = errReplan
			}
		default:
			st.compareCapture(t, now)
			if described {
				st.compareTraits(t, d, v.probes)
			}
		}
		if t = st.cp.table(then.Topic); t.at(confirming) && t.Copy == then.Copy {
			st.confirm(t)
		}
	}
	return err
}

func (st *steward) compareCapture(t *table, now source.Capture) {
	switch {
	case t.Damage >= unkeyed:
	case now.Entry == "":
		st.damage(t.Topic, unkeyed, true, "The publication %q no longer sends the changes of %s: the table was taken out of it, or became a partition.", st.session.config.Publication, t.Name)
	case !slices.Equal(now.Key, t.Identity):
		st.damage(t.Topic, unkeyed, false, "The key of %s has changed from %q to %q, so new records would not match the old ones.", t.Name, t.Identity, now.Key)
	case now.Entry != t.Entry:
		st.cp.edit(t.Topic, func(t *table) { t.Entry = now.Entry })
		st.damage(t.Topic, rowsLost, false, "The publication %q may not have sent all changes of %s: its entry there was replaced.", st.session.config.Publication, t.Name)
	}
}

func (st *steward) compareTraits(t *table, d description, probes map[uint32]source.Probe) {
	found := silentChange(t, d.traits, probes)
	st.announce(t, d.shape, uint64(st.cp.LSN))
	st.cp.edit(t.Topic, func(t *table) { t.Traits = d.traits })
	if found.damage > intact {
		st.damage(t.Topic, found.damage, found.lasting, "%s changed without events: %s.", d.Name, found.how)
	}
}

// beginHealing reports whether the table's changes, which were not being sent, now are.
func (st *steward) beginHealing(t *table, d description) bool {
	before := t
	st.announce(t, d.shape, uint64(st.cp.LSN))
	t = st.cp.edit(t.Topic, func(t *table) { t.absorb(d, st.cp.LSN) })
	var obstacle string
	switch lacks := transform.NewProjection(t.rules(nil), d.shape).Lacks; {
	case d.Entry == "":
		obstacle = "the publication does not send its changes"
	case lacks != "":
		obstacle = fmt.Sprintf("its key column %q is gone, left out or masked", lacks)
	case !t.keyed() && t.Compact:
		obstacle = "it has no key, which a compacted topic needs"
	}
	if obstacle != "" {
		st.setPlan(t.Topic, nil)
		st.cp.edit(t.Topic, func(t *table) { t.Damage = intact })
		st.damage(t.Topic, unkeyed, true, "%s cannot be copied: %s. Mend the table or its entry in the spec.", t.Name, obstacle)
		return false
	}

	plan, rekeyed := *before.Copy, !slices.Equal(before.Identity, t.Identity)
	emptying := t.Damage >= rowsLost || plan.Truncate || plan.Prune || rekeyed && !plan.Silent
	silent := !before.sends(st.cp.LSN)
	st.setPlan(t.Topic, st.fit(t, copyPlan{Owed: true, Consistent: plan.Consistent}, emptying))
	st.cp.edit(t.Topic, func(t *table) { t.Damage = min(t.Damage, rowsLost) })
	return silent
}
