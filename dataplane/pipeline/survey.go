package pipeline

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/replication"
)

// survey is one look at the catalog, for what the stream would tell us late or never.
type survey struct {
	// tables is the checkpoint's when the survey began.
	tables   []*table
	captures map[uint32]pgdb.Capture
	// described has the tables whose traits have changed, and those that were asked for.
	described map[uint32]description
	// probes has what was looked for in the leaves, but for the tables that were locked.
	probes map[uint32]pgdb.Probe
	locked map[uint32]bool
	// breaksWrites is from pgdb.UnfitTables. unfit has the reason for those tables that have yet to be told of.
	breaksWrites map[uint32]bool
	unfit        map[uint32]string
	// horizon and beganAt are from before the rest.
	horizon  uint32
	beganAt  pglogrepl.LSN
	unrouted string
	// visibility is of a snapshot after the rest.
	visibility pgdb.Visibility
}

// describeTables is the part of a survey that describes the tables that have changed, and those that afresh chooses.
func (s *session) describeTables(ctx context.Context, tables []*table, afresh func(*table) bool) (v survey, err error) {
	v = survey{tables: tables, described: map[uint32]description{}, probes: map[uint32]pgdb.Probe{}, locked: map[uint32]bool{}, unfit: map[uint32]string{}}
	if v.visibility, err = pgdb.ReadVisibility(ctx, s.db.Catalog()); err != nil {
		return v, err
	}
	v.horizon, v.beganAt = v.visibility.Horizon, v.visibility.Position
	known := map[uint32]string{}
	for _, t := range tables {
		if known[t.OID] = t.Traits.Fingerprint; afresh(t) || len(t.Begun) > 0 {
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
	describer := replication.NewDescriber(s.db)
	for _, t := range tables {
		d := description{Capture: v.captures[t.OID], traits: traits[t.OID]}
		if d.OID == 0 || d.traits.Fingerprint == "" {
			continue
		}
		if err := s.addBackfills(ctx, t, d.traits.Columns); err != nil {
			return v, err
		}
		if d.shape, err = describer.Describe(ctx, d.Capture, d.traits.Columns); err != nil {
			return v, err
		}
		if v.described[t.OID] = d; t.Traits.Fingerprint != "" {
			tried, err := s.probeLeaves(ctx, t, d.traits, s.status.committed().Horizon, v.probes)
			if v.locked[t.OID] = !tried; err != nil {
				return v, err
			}
		}
	}
	v.visibility, err = pgdb.ReadVisibility(ctx, s.db.Catalog())
	return v, err
}

// addBackfills completes the columns that a known table has gained with a constant. Traits lack the constants, which may be hidden.
func (s *session) addBackfills(ctx context.Context, t *table, columns []pgdb.Attribute) error {
	isNew := func(a pgdb.Attribute) bool {
		_, known := findAttribute(t.Traits, a.ID)
		return a.Filled && !known
	}
	if t.Traits.Fingerprint == "" || !slices.ContainsFunc(columns, isNew) {
		return nil
	}
	attributes, err := pgdb.Attributes(ctx, s.db.Catalog(), s.config.Publication, t.OID)
	for i, c := range columns {
		if now, _ := findAttribute(pgdb.TableMetadata{Columns: attributes}, c.ID); isNew(c) && now.Type == c.Type {
			columns[i].Backfill, columns[i].Modifier = now.Backfill, now.Modifier
		}
	}
	return err
}

// takeSurvey also looks for tables that are unfit, and for new ones.
func (s *session) takeSurvey(ctx context.Context, tables []*table) (survey, error) {
	v, err := s.describeTables(ctx, tables, func(t *table) bool { return t.at(describing) })
	if err != nil {
		return v, err
	}
	if err := s.findUnfit(ctx, &v); err != nil {
		return v, err
	}
	routed := append(tableOIDs(tables), s.config.Resolved.SignalTable)
	entries := s.config.Resolved.Spec.Tables
	if signals := s.config.Resolved.Spec.SignalTable; signals != "" {
		entries = append(slices.Clip(entries), connectors.TableEntry{Name: signals})
	}
	if v.unrouted, err = s.db.Unrouted(ctx, entries, s.config.Resolved.Spec.ExcludeTables, routed); err != nil {
		return v, err
	}
	v.unrouted += v.misplaced(s.config.Resolved.Spec)
	v.visibility, err = pgdb.ReadVisibility(ctx, s.db.Catalog())
	return v, err
}

// hasChangedSilently reports whether a value that a row has had since the last survey may have changed without an event.
// The answer holds for all that commits before the position.
func (s *session) hasChangedSilently(ctx context.Context, t *table) (changed bool, position pglogrepl.LSN, err error) {
	v, err := s.describeTables(ctx, []*table{t}, func(*table) bool { return false })
	if err != nil {
		return false, 0, err
	}
	now := v.captures[t.OID]
	changed = v.locked[t.OID] || now.Entry != t.Entry || t.Stamp != "" && now.Stamp != t.Stamp
	if d, described := v.described[t.OID]; described {
		// A new column leaves the others' values alone, unless there is a finding on the table's file too.
		known := d
		known.traits.Columns = slices.DeleteFunc(slices.Clone(d.traits.Columns), func(a pgdb.Attribute) bool {
			_, isKnown := findAttribute(t.Traits, a.ID)
			return !isKnown
		})
		changed = changed || len(silentChanges(t, known, v.probes)) > 0
	}
	return changed, v.beganAt, nil
}

// isUnfit reports whether a table's replica identity is.
func (v survey) isUnfit(table uint32) bool {
	_, listed := v.breaksWrites[table]
	return listed || v.unfit[table] != ""
}

// misplaced returns a fingerprint of the tables that have been given a name which calls for another topic or choice.
func (v survey) misplaced(spec connectors.Spec) string {
	var fingerprint uint32
	for _, t := range v.tables {
		if now, exists := v.captures[t.OID]; exists && now.Name != t.Table &&
			(spec.Forbids(now.Name, t.Choice) || slices.ContainsFunc(v.tables, func(other *table) bool { return other.Table == now.Name })) {
			fingerprint = crc32.Update(fingerprint, crc32.IEEETable, fmt.Append(nil, t.OID, now.Name))
		}
	}
	return strings.TrimPrefix(fmt.Sprint(fingerprint), "0")
}

// surveyor is a steward's state for surveys.
type surveyor struct {
	// surveyed says that the last one has left nothing open.
	surveying, surveyed        bool
	nextSurvey                 time.Time
	surveyedAt                 pglogrepl.LSN
	surveysBegun, surveysEnded int
	// urgent says that something has hinted at a change.
	urgent bool
}

func awaitsSurvey(t *table) bool { return t.at(describing) || t.at(confirming) }

// startSurvey starts one if it is due. While the WAL stands still, so does the catalog.
func (st *steward) startSurvey() {
	mayReturn := func(t *table) bool { return t.Damage == unkeyed }
	due := time.Now().After(st.nextSurvey) && (st.cp.LSN != st.surveyedAt || !st.surveyed || slices.ContainsFunc(*st.cp.tables, mayReturn))
	if st.surveying || !due && !st.urgent && (!st.surveyed || !slices.ContainsFunc(*st.cp.tables, awaitsSurvey)) {
		return
	}
	st.surveying, st.urgent, st.surveyedAt = true, false, st.cp.LSN
	st.surveysBegun++
	tables := *st.cp.tables
	st.background(func() (errand, error) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(st.ctx, 2*time.Minute)
		defer cancel()
		v, err := st.session.takeSurvey(ctx, tables)
		took := time.Since(began)
		e := errand{run: func() error {
			st.surveying, st.nextSurvey = false, time.Now().Add(max(watchInterval, 20*took))
			st.surveysEnded++
			return st.applySurvey(v)
		}}
		if err == nil && slices.ContainsFunc(tables, v.differs) {
			// What has happened to the whole publication must not be told as the fate of single tables, which their copy would heal.
			e.at, err = v.visibility.Position, st.session.verifyPublication(ctx)
		}
		return e, err
	})
}

func (st *steward) surveySoon() error {
	st.urgent = true
	return nil
}

func (v survey) differs(t *table) bool {
	now, exists := v.captures[t.OID]
	return v.altered(t) || exists && now.Name != t.Name
}

func (v survey) altered(t *table) bool {
	now, exists := v.captures[t.OID]
	_, described := v.described[t.OID]
	if !exists {
		return t.Damage < dropped
	}
	return described || v.unfit[t.OID] != "" || t.Damage < unkeyed && (now.Entry != t.Entry || now.Stamp != t.Stamp || !slices.Equal(now.Key, t.Identity))
}
