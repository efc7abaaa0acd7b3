package replication

import (
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// identify gives ids to the columns of a shape that the stream has only named, in the transaction xid. The catalog
// shows the table at some later time, and known, unless it is nil, at an earlier one.
//
// The order of the columns narrows each down to a few candidates, and names decide among those. A column that stays
// in doubt keeps the id 0, and gets its candidates in MayBe.
func identify(columns []event.Column, catalog []pgdb.Attribute, known []event.Column, xid uint32) {
	if len(catalog) == 0 {
		identifyWithoutCatalog(columns, known)
		return
	}
	m := columnMatcher{columns: columns, known: known, xid: xid, taken: map[int16]bool{}}
	for _, column := range known {
		m.newestKnown = max(m.newestKnown, column.ID)
	}
	m.findCandidates(catalog)
	m.assign(m.hasNameNow)
	m.assign(m.hadNameBefore)
	m.assign(m.isOnlyCandidate)
	for i := range columns {
		if columns[i].ID != 0 {
			continue
		}
		for _, a := range m.candidates[i] {
			columns[i].MayBe = append(columns[i].MayBe, a.ID)
		}
	}
}

// columnMatcher holds the state of one call of identify.
type columnMatcher struct {
	columns []event.Column
	known   []event.Column
	// newestKnown is the highest id in known.
	newestKnown int16
	xid         uint32

	// candidates has the attributes that each column could be. taken has the ids that have been assigned.
	candidates [][]pgdb.Attribute
	taken      map[int16]bool
}

// findCandidates relies on columns never changing their order. An attribute's index in the shape is at least the
// number of earlier attributes that still exist, and at most the number of all that may have existed then.
func (m *columnMatcher) findCandidates(catalog []pgdb.Attribute) {
	m.candidates = make([][]pgdb.Attribute, len(m.columns))
	least, most := 0, 0
	for _, a := range catalog {
		goneBeforeKnown := a.ID < m.newestKnown && !m.isKnown(a.ID)
		mayHaveBeenSent := a.Dropped && !goneBeforeKnown
		if !a.Sent && !mayHaveBeenSent {
			continue
		}
		for i := least; i <= most && i < len(m.columns); i++ {
			m.candidates[i] = append(m.candidates[i], a)
		}
		most++
		if !a.Dropped {
			least++
		}
	}
}

// assign gives each column that has no id yet that of its first free candidate which fits.
func (m *columnMatcher) assign(fits func(column int, a pgdb.Attribute) bool) {
	for i := range m.columns {
		m.candidates[i] = slices.DeleteFunc(m.candidates[i], func(a pgdb.Attribute) bool { return m.taken[a.ID] })
		at := slices.IndexFunc(m.candidates[i], func(a pgdb.Attribute) bool { return fits(i, a) })
		if at >= 0 && m.columns[i].ID == 0 {
			id := m.candidates[i][at].ID
			m.columns[i].ID = id
			m.taken[id] = true
		}
	}
}

func (m *columnMatcher) hasNameNow(column int, a pgdb.Attribute) bool {
	return !a.Dropped && a.Name == m.columns[column].Name && !m.mayBeReplacement(column, a)
}

// hadNameBefore goes only by ids that were certain. A column that was in doubt does not become certain by staying.
func (m *columnMatcher) hadNameBefore(column int, a pgdb.Attribute) bool {
	name := m.columns[column].Name
	return slices.ContainsFunc(m.known, func(c event.Column) bool { return c.ID == a.ID && c.Name == name })
}

func (m *columnMatcher) isOnlyCandidate(column int, _ pgdb.Attribute) bool {
	return len(m.candidates[column]) == 1
}

// mayBeReplacement reports whether an attribute may have been added after the transaction, with the name that a column
// which has since been dropped had in it.
func (m *columnMatcher) mayBeReplacement(column int, a pgdb.Attribute) bool {
	changedLater := int32(a.Version-m.xid) > 0 // Transaction ids wrap around.
	isDroppedSince := func(other pgdb.Attribute) bool { return other.Dropped && m.isKnown(other.ID) }
	return a.ID > m.newestKnown && changedLater && slices.ContainsFunc(m.candidates[column], isDroppedSince)
}

// isKnown reports whether a known column has or may have an id.
func (m *columnMatcher) isKnown(id int16) bool {
	return slices.ContainsFunc(m.known, func(c event.Column) bool { return c.ID == id || slices.Contains(c.MayBe, id) })
}

// identifyWithoutCatalog is for a table that is gone. From the first name that differs from what
// was known, a column may be any that stood at or after its place.
func identifyWithoutCatalog(columns, known []event.Column) {
	same := true
	for i := range columns[:min(len(columns), len(known))] {
		same = same && columns[i].Name == known[i].Name
		if same {
			columns[i].ID = known[i].ID
			columns[i].MayBe = known[i].MayBe
			continue
		}
		for _, c := range known[i:] {
			columns[i].MayBe = append(columns[i].MayBe, c.ID)
			columns[i].MayBe = append(columns[i].MayBe, c.MayBe...)
		}
		slices.Sort(columns[i].MayBe)
		columns[i].MayBe = slices.Compact(columns[i].MayBe)
	}
}
