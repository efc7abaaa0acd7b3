package mysql

import (
	"hash/crc32"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/filter"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/statement"
)

// tableState is the source.TableState: a table as of the stream's position.
//
// A mask must follow its column through a rename, and the server gives a column nothing that outlasts one. So the
// columns get their ids here, and the stream applies each ALTER TABLE to them. Where a table has changed in a way that
// no statement explains, as when another has been renamed to it, columns are matched by name. A new name may then be
// any column that has gone, and is hidden if one of those is.
type tableState struct {
	Columns []knownColumn `json:"columns"`
	// LastID is the highest id that has been given out, and DescribedID what that was at the last description.
	LastID      int16 `json:"lastId"`
	DescribedID int16 `json:"describedId"`
	// Since has the transactions that the first description had seen, while the stream may be behind it.
	Since *gtid.Set `json:"since,omitempty"`
	// Filter ties the row filter's names to columns.
	Filter boundFilter `json:"filter,omitzero"`
	// RenamedFrom is the name that the table had, if it has taken the place of the one that was first captured.
	RenamedFrom *connectors.TableName `json:"renamedFrom,omitempty"`

	// Definition is a hash of the last description. It is empty once a statement has concerned the table.
	Definition string `json:"definition,omitempty"`
	// Identity, Obstacle and Ancestors are from the last description.
	Identity  []string        `json:"identity,omitempty"`
	Obstacle  string          `json:"obstacle,omitempty"`
	Ancestors []mydb.Ancestor `json:"ancestors,omitempty"`
	// WasDropped and GainedCascade say what statements have done since then.
	WasDropped    bool `json:"wasDropped,omitempty"`
	GainedCascade bool `json:"gainedCascade,omitempty"`
}

// knownColumn is one of a table's columns. They are in no particular order.
type knownColumn struct {
	ID    int16   `json:"id"`
	Name  string  `json:"name"`
	MayBe []int16 `json:"mayBe,omitempty"`
	// Declared is as for column.Column's AsDeclared.
	Declared string `json:"declared,omitempty"`
	// IsFilled says that it has been added, since the last description, with a value for the existing rows.
	IsFilled bool `json:"filled,omitempty"`
}

// boundFilter gives the id of the column that each name in a row filter stands for.
type boundFilter struct {
	// Of is a hash of the filter's text.
	Of uint32 `json:"of"`
	// Columns has the names in lower case.
	Columns map[string]int16 `json:"columns"`
}

// tableStateOf returns a copy of a table's state, or the zero state if it has none. Its columns may be changed.
func tableStateOf(table *source.Table) *tableState {
	if table == nil || table.State == nil {
		return &tableState{}
	}
	s := *table.State.(*tableState)
	s.Columns = slices.Clone(s.Columns)
	return &s
}

// Fingerprint implements source.TableState.
func (s *tableState) Fingerprint() string { return s.Definition }

// IsPartlyCaptured implements source.TableState.
func (*tableState) IsPartlyCaptured() bool { return false }

// find returns the column of a name in any case, or nil.
func (s *tableState) find(name string) *knownColumn {
	i := slices.IndexFunc(s.Columns, func(c knownColumn) bool { return strings.EqualFold(c.Name, name) })
	if i < 0 {
		return nil
	}
	return &s.Columns[i]
}

// isAheadOf reports whether the state already has the effect of a transaction.
func (s *tableState) isAheadOf(id gtid.ID) bool { return s.Since != nil && s.Since.Contains(id) }

// newID returns an id for a new column.
//
// The table may have been announced as the catalog had it, before the stream came to the column. It then has an id
// there, which is taken over, and which no other column may get.
func (s *tableState) newID(table *source.Table, name string) (id int16, wasAnnounced bool) {
	for _, announced := range table.Columns {
		isTaken := slices.ContainsFunc(s.Columns, func(c knownColumn) bool { return c.ID == announced.ID })
		s.LastID = max(s.LastID, announced.ID)
		if announced.ID > s.DescribedID && !isTaken && strings.EqualFold(announced.Name, name) {
			id = announced.ID
		}
	}
	if id != 0 {
		return id, true
	}
	s.LastID = max(s.LastID, table.Rules.NewestColumn) + 1
	return s.LastID, false
}

// missingFrom returns the ids that the columns which are not among some names have or may have.
func (s *tableState) missingFrom(names []string) []int16 {
	var ids []int16
	for _, c := range s.Columns {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, c.Name) }) {
			ids = append(append(ids, c.ID), c.MayBe...)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// matchByName gives the state the columns of some names, and reports whether they are others than it had.
func (s *tableState) matchByName(table *source.Table, names []string) (differs bool) {
	s.bindFilter(table)
	gone := s.missingFrom(names)
	differs = len(gone) > 0
	matched := make([]knownColumn, len(names))
	for i, name := range names {
		if s.find(name) == nil {
			id, _ := s.newID(table, name)
			s.Columns = append(s.Columns, knownColumn{ID: id, Name: name, MayBe: gone})
			differs = true
		}
		matched[i] = *s.find(name)
		matched[i].Name = name
	}
	s.Columns = matched
	return differs
}

// alter applies the clauses of an ALTER TABLE. It reports whether a column that it adds had been announced already,
// so that records may have another column of that name.
func (s *tableState) alter(table *source.Table, a statement.Alteration) (reusesID bool) {
	s.bindFilter(table)
	before := tableState{Columns: slices.Clone(s.Columns)}
	for _, modified := range a.Modified {
		was := before.find(modified.From)
		for i := range s.Columns {
			if was != nil && s.Columns[i].ID == was.ID {
				s.Columns[i].Name = modified.To
				s.Columns[i].Declared = declaredAfter(modified, was.Declared)
			}
		}
	}
	for _, name := range a.Dropped {
		if was := before.find(name); was != nil {
			s.Columns = slices.DeleteFunc(s.Columns, func(c knownColumn) bool { return c.ID == was.ID })
		}
	}
	for _, added := range a.Added {
		// A column that exists was added only if it did not.
		if s.find(added.Name) != nil || len(s.Columns) >= mydb.MaxColumns {
			continue
		}
		id, wasAnnounced := s.newID(table, added.Name)
		reusesID = reusesID || wasAnnounced
		s.Columns = append(s.Columns, knownColumn{ID: id, Name: added.Name, Declared: added.Type, IsFilled: added.IsFilled})
	}
	return reusesID
}

func declaredAfter(modified statement.ModifiedColumn, before string) string {
	if modified.Type == "" {
		return before
	}
	return modified.Type
}

// bindFilter ties the names in the table's row filter to the present columns, unless that has been done.
func (s *tableState) bindFilter(table *source.Table) {
	where := table.Rules.Choice.Where
	hash := crc32.ChecksumIEEE([]byte(where))
	if s.Filter.Of == hash || len(s.Columns) == 0 {
		return
	}
	s.Filter = boundFilter{}
	parsed, err := filter.Parse(where)
	if err != nil {
		return // There is no filter, or filterFor will refuse it.
	}
	s.Filter = boundFilter{Of: hash, Columns: map[string]int16{}}
	for _, name := range parsed.Columns() {
		if c := s.find(name); c != nil {
			s.Filter.Columns[strings.ToLower(name)] = c.ID
		}
	}
}

// filterFor returns the table's row filter for a shape and its columns, or nil if there is none.
// A name stands for the column that it is tied to, or if that has gone, for the one that has the name.
func (s *tableState) filterFor(
	table *source.Table, shape *event.Table, columns []column.Column,
) (*filter.Bound, error) {
	if table == nil || table.Rules.Choice.Where == "" {
		return nil, nil
	}
	s.bindFilter(table)
	parsed, err := filter.Parse(table.Rules.Choice.Where)
	if err != nil {
		return nil, err
	}
	return parsed.Bind(columns, func(name string) int {
		id := s.Filter.Columns[strings.ToLower(name)]
		if i := slices.IndexFunc(shape.Columns, func(c event.Column) bool { return id != 0 && c.ID == id }); i >= 0 {
			return i
		}
		return slices.IndexFunc(columns, func(c column.Column) bool { return strings.EqualFold(c.Name, name) })
	})
}

// shape returns a table of some columns. One that the state lacks gets no id, and may be any that they lack.
func (s *tableState) shape(id event.TableID, columns []column.Column, hints *hints) *event.Table {
	name := nameOf(id)
	shape := &event.Table{ID: id, Schema: name.Schema, Name: name.Name, Columns: make([]event.Column, len(columns))}
	for i, c := range columns {
		described := &shape.Columns[i]
		*described = c.Event()
		known := s.find(c.Name)
		if known == nil {
			described.MayBe = s.missingFrom(namesOf(columns))
			continue
		}
		described.ID = known.ID
		described.MayBe = known.MayBe
		if literal, isKnown := hints.backfill(id, known.ID); isKnown && known.IsFilled {
			described.Backfill = c.Backfill(literal)
		}
	}
	return shape
}

func namesOf(columns []column.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}
