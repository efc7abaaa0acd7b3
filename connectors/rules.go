package connectors

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// KeptRules says whether a table's entry takes over the rules under which its topic was last written.
type KeptRules string

// Without one of these values, an entry is given those rules when its table returns to a kept topic.
const (
	// RulesIgnored has the table return without them, whatever that reveals.
	RulesIgnored KeptRules = "ignore"
	// RulesRestored marks an entry to which Headgate has added rules. Whoever sends the mark back has seen them, and
	// so can remove them. A spec without the mark, such as the same file applied again, gets them again.
	RulesRestored KeptRules = "restored"
)

// Hides reports whether the column's values are left out or masked.
func (c Choice) Hides(column string) bool { return !c.Keeps(column) || c.Mask[column] != "" }

// HidesAnything reports whether some column or row is not sent as it is.
func (c Choice) HidesAnything() bool { return c.HidesMoreThan(Choice{}) }

// Tightens reports whether records that were written under earlier may hold something that c hides.
func (c Choice) Tightens(earlier Choice) bool {
	return c.HidesMoreThan(earlier) || slices.ContainsFunc(c.Hidden(), func(column string) bool {
		// The column was hidden before too. A hash or a prefix still said something of its values, though.
		was, is := earlier.Mask[column], c.Mask[column]
		revealedSomething := was == Hash || was.Length() > 0
		if !earlier.Keeps(column) || !revealedSomething {
			return false
		}
		prefixIsNoShorter := was.Length() > 0 && is.Length() >= was.Length()
		revealsAsMuch := is == was || prefixIsNoShorter
		return !c.Keeps(column) || !revealsAsMuch
	})
}

// WithRulesOf returns c with those of other's rules that c says nothing against. A column that c
// lists or masks, and a row filter of its own, stay as c has them.
func (c Choice) WithRulesOf(other Choice) Choice {
	c.Where = cmp.Or(c.Where, other.Where)
	if len(c.Columns) == 0 && len(other.Columns) > 0 {
		c.Columns = slices.DeleteFunc(slices.Clone(other.Columns), func(column string) bool { return !c.Keeps(column) })
		c.Exclude = nil
	}
	for _, column := range other.Exclude {
		if len(c.Columns) == 0 && !c.Hides(column) {
			c.Exclude = append(slices.Clip(c.Exclude), column)
		}
	}
	for column, mask := range other.Mask {
		if !c.Hides(column) {
			masks := map[string]Mask{column: mask}
			maps.Copy(masks, c.Mask)
			c.Mask = masks
		}
	}
	return c
}

// RequireRules fails a table whose entry lacks rules that it was last sent with, unless the entry ignores them.
func (e TableEntry) RequireRules(table TableName, kept Choice, checks *Checks) {
	if e.KeptRules != RulesIgnored && !e.WithRulesOf(kept).Equal(e.Choice) {
		checks.Fail(
			"columns",
			"List it by name with those rules, under its columns' present names. To drop them, list it with keptRules: ignore.",
			"%s was last sent with rules that the spec lacks: %s.",
			table,
			kept.Describe(),
		)
	}
}

// HasRestoredRules reports whether Headgate has added rules to any entry.
func (s Spec) HasRestoredRules() bool {
	return slices.ContainsFunc(s.Tables, func(entry TableEntry) bool { return entry.KeptRules == RulesRestored })
}

// OnColumns returns the choice without its rules for the columns that are not wanted.
func (c Choice) OnColumns(wanted func(column string) bool) Choice {
	unwanted := func(column string) bool { return !wanted(column) }
	c.Columns = slices.DeleteFunc(slices.Clone(c.Columns), unwanted)
	c.Exclude = slices.DeleteFunc(slices.Clone(c.Exclude), unwanted)
	c.Mask = maps.Clone(c.Mask)
	maps.DeleteFunc(c.Mask, func(column string, _ Mask) bool { return unwanted(column) })
	return c
}

// Describe says the choice in words, like "without ssn; email masked (hash)".
func (c Choice) Describe() string {
	var parts []string
	if len(c.Columns) > 0 {
		parts = append(parts, "only "+strings.Join(c.Columns, ", "))
	}
	if len(c.Exclude) > 0 {
		parts = append(parts, "without "+strings.Join(c.Exclude, ", "))
	}
	for _, column := range slices.Sorted(maps.Keys(c.Mask)) {
		parts = append(parts, fmt.Sprintf("%s masked (%s)", column, c.Mask[column]))
	}
	if c.Where != "" {
		parts = append(parts, "rows where "+c.Where)
	}
	if len(c.Key) > 0 {
		parts = append(parts, "keyed by "+strings.Join(c.Key, ", "))
	}
	if c.NewColumns != "" {
		parts = append(parts, "newColumns: "+c.NewColumns)
	}
	return strings.Join(parts, "; ")
}

// Describe says the entry in words, like "public.users (without ssn)".
func (e TableEntry) Describe() string {
	parts := []string{e.Choice.Describe()}
	if e.Partitions != 0 {
		parts = append(parts, fmt.Sprintf("partitions: %d", e.Partitions))
	}
	if e.OnDrop != "" {
		parts = append(parts, "onDrop: "+e.OnDrop)
	}
	if e.Cascades != "" {
		parts = append(parts, "cascades: "+e.Cascades)
	}
	if e.KeptRules != "" {
		parts = append(parts, "keptRules: "+string(e.KeptRules))
	}
	settings := strings.TrimPrefix(strings.Join(parts, "; "), "; ")
	if settings == "" {
		return e.Name
	}
	return e.Name + " (" + settings + ")"
}

// EntryFor returns the entry whose settings hold for a table: the one that names it, or else the first that matches.
func (s Spec) EntryFor(table TableName) (entry TableEntry, found bool) {
	if i := s.indexNaming(table); i >= 0 {
		return s.Tables[i], true
	}
	syntax := s.Syntax()
	for _, entry := range s.Tables {
		if pattern, _ := syntax.ParsePattern(entry.Name); pattern.Matches(table) {
			return entry, !syntax.MatchesAny(s.ExcludeTables)(table)
		}
	}
	return TableEntry{}, false
}

// Names reports whether an entry names the table without a wildcard.
func (s Spec) Names(table TableName) bool { return s.indexNaming(table) >= 0 }

func (s Spec) indexNaming(table TableName) int {
	syntax := s.Syntax()
	return slices.IndexFunc(s.Tables, func(entry TableEntry) bool { return syntax.Spelled(entry.Name) == table.String() })
}

// WithEntry returns the spec with entry in place of the one that names a table, or if none does, after the others.
func (s Spec) WithEntry(table TableName, entry TableEntry) Spec {
	s.Tables = slices.Clone(s.Tables)
	if i := s.indexNaming(table); i >= 0 {
		s.Tables[i] = entry
	} else {
		s.Tables = append(s.Tables, entry)
	}
	return s
}

// Forbids reports whether the spec hides more of a table that has been given this name than the table's own rules do.
// It does not if one of the matching entries has exactly those rules.
func (s Spec) Forbids(name TableName, choice Choice) bool {
	syntax := s.Syntax()
	forbidden := false
	for _, entry := range s.Tables {
		pattern, _ := syntax.ParsePattern(entry.Name)
		if !pattern.Matches(name) {
			continue
		}
		if entry.Equal(choice) && !choice.Equal(Choice{}) {
			return false
		}
		forbidden = forbidden || entry.HidesMoreThan(choice)
	}
	return forbidden
}
