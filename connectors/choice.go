package connectors

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Choice is a table's rules: which of its columns and rows go to its topic, and which columns are masked.
// The zero Choice sends everything.
type Choice struct {
	Columns    []string        `json:"columns,omitempty" minItems:"1" maxItems:"1600" doc:"Only these columns."`
	Exclude    []string        `json:"exclude,omitempty" minItems:"1" maxItems:"1600" doc:"All columns but these."`
	Mask       map[string]Mask `json:"mask,omitempty" minProperties:"1" maxProperties:"1600" doc:"By column: hash, redact, stars:N for N asterisks, or truncate:N for its first N characters."`
	Where      string          `json:"where,omitempty" minLength:"1" doc:"Only the rows for which this SQL condition holds."`
	Key        []string        `json:"key,omitempty" minItems:"1" maxItems:"1600" doc:"The records' key, in place of the primary key."`
	NewColumns string          `json:"newColumns,omitempty" enum:"hold,send" doc:"Beside exclude or mask: hold keeps a column that is added later back until it is accepted."`
}

// SendNewColumns is the value of NewColumns that is not its default.
const SendNewColumns = "send"

// HoldsNewColumns reports whether a column that is added later is kept back, since it may be a copy of a hidden one.
func (c Choice) HoldsNewColumns() bool {
	return len(c.Exclude)+len(c.Mask) > 0 && c.NewColumns != SendNewColumns
}

// Equal reports whether the two give the same records.
func (c Choice) Equal(other Choice) bool {
	return sameSet(c.Columns, other.Columns) &&
		sameSet(c.Exclude, other.Exclude) &&
		maps.Equal(c.Mask, other.Mask) &&
		c.Where == other.Where &&
		slices.Equal(c.Key, other.Key) &&
		c.HoldsNewColumns() == other.HoldsNewColumns()
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// Named returns every column that the choice names, in order and once each.
func (c Choice) Named() []string {
	names := slices.Concat(c.Columns, c.Exclude, slices.Collect(maps.Keys(c.Mask)), c.Key)
	slices.Sort(names)
	return slices.Compact(names)
}

// Hidden returns the columns that the choice excludes or masks.
func (c Choice) Hidden() []string {
	return slices.AppendSeq(slices.Clone(c.Exclude), maps.Keys(c.Mask))
}

// HidesMoreThan reports whether other may let through something that c does not.
func (c Choice) HidesMoreThan(other Choice) bool {
	if c.Where != "" && c.Where != other.Where {
		return true
	}
	if len(c.Columns) > 0 {
		leftOut := func(column string) bool { return !c.Keeps(column) }
		if len(other.Columns) == 0 || slices.ContainsFunc(other.Columns, leftOut) {
			return true
		}
	}
	return slices.ContainsFunc(c.Hidden(), func(column string) bool { return !other.Hides(column) })
}

// Keeps reports whether the column of that name is sent, masked or not.
func (c Choice) Keeps(column string) bool {
	isListed := len(c.Columns) == 0 || slices.Contains(c.Columns, column)
	return isListed && !slices.Contains(c.Exclude, column)
}

func (c Choice) validate(faults *field.Errors, entry string, syntax Syntax) {
	if c.Columns != nil && len(c.Columns) == 0 {
		faults.Add(entry+".columns", "list at least one column, or remove it to send them all")
	}
	if len(c.Columns) > 0 && len(c.Exclude) > 0 {
		faults.Add(entry+".exclude", "give either columns or exclude")
	}
	isIllegal := func(name string) bool { return name == "" || syntax.grammar().isTooLong(name) || hasControl(name) }
	if slices.ContainsFunc(c.Named(), isIllegal) {
		faults.Add(entry, "give each column's name as the catalog has it, without quotes")
	}
	if len(slices.Compact(slices.Sorted(slices.Values(c.Key)))) != len(c.Key) {
		faults.Add(entry+".key", "name each column once")
	}
	for _, column := range slices.Sorted(maps.Keys(c.Mask)) {
		if !c.Mask[column].isValid() {
			faults.Add(
				fmt.Sprintf("%s.mask.%.64s", entry, column),
				`write hash, redact, or truncate or stars with a length, like "truncate:4"`,
			)
		}
	}
	if c.Where != "" {
		faults.Check(entry+".where", syntax.CheckCondition(c.Where))
	}
}

// Mask says how a column's values are hidden. Null stays null, except under a mask of stars.
type Mask string

// The masks, beside "truncate:N" and "stars:N".
const (
	Hash   Mask = "hash"
	Redact Mask = "redact"
)

// Length returns how many characters a truncating mask leaves, and 0 for any other.
func (m Mask) Length() int { return m.count("truncate:", 24) }

// Stars returns how many asterisks replace each value, and 0 for any other mask.
func (m Mask) Stars() int { return m.count("stars:", 8) }

func (m Mask) isValid() bool { return m == Hash || m == Redact || m.Length() > 0 || m.Stars() > 0 }

func (m Mask) count(prefix string, bits int) int {
	digits, found := strings.CutPrefix(string(m), prefix)
	length, err := strconv.ParseUint(strings.TrimSpace(digits), 10, bits)
	if !found || err != nil {
		return 0
	}
	return int(length)
}
