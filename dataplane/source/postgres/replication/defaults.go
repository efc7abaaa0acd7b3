package replication

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

// These match expressions as the server prints them. It does not print a cast that it applies by itself, such as the
// one to the column's type.
var (
	quotedConstant  = regexp.MustCompile(`^'((?:[^']|'')*)'(?:::([^']+))?$`)
	bareConstant    = regexp.MustCompile(`^(?:(-?[0-9]+)|(-?[0-9.]+)|true|false)$`)
	castConstant    = regexp.MustCompile(`(?s)^\((.+)\)::([^']+)$`)
	computedDefault = regexp.MustCompile(
		`^\(?[\w.]+\(|^(?i:current_(?:date|time|timestamp)|localtime|localtimestamp)$`)
	// relativeTime is text that gives another time whenever it is cast.
	relativeTime = regexp.MustCompile(`(?i)now|today|tomorrow|yesterday`)
	// builtinName matches no type of the user's, since those are printed with their schema.
	builtinName  = regexp.MustCompile(`^[a-z0-9_" ]+(?:\([-0-9,]+\))?[a-z ]*$`)
	typeModifier = regexp.MustCompile(`\(.*\)`)
)

// constant is a literal, with the types that it has in turn.
type constant struct {
	text  string
	types []string
}

// parseConstant reports false for an expression that is more than a literal and casts.
func parseConstant(expression string) (constant, bool) {
	if match := quotedConstant.FindStringSubmatch(expression); match != nil {
		return constant{strings.ReplaceAll(match[1], "''", "'"), []string{match[2]}}, true
	}
	if match := castConstant.FindStringSubmatch(expression); match != nil {
		inner, ok := parseConstant(match[1])
		inner.types = append(inner.types, match[2])
		return inner, ok
	}
	switch match := bareConstant.FindStringSubmatch(expression); {
	case match == nil:
		return constant{}, false
	case match[1] != "":
		return constant{expression, []string{"integer"}}, true
	case match[2] != "":
		return constant{expression, []string{"numeric"}}, true
	default:
		return constant{expression[:1], []string{"boolean"}}, true
	}
}

// castsTo returns the casts that give the constant as a column would hold it, or nil if its text is that already.
// It leaves out the user's own types, whose casts could run any code.
func (c constant) castsTo(column *event.Column) []string {
	if !builtinName.MatchString(column.Type) {
		return nil
	}
	if len(c.types) == 1 && keepsText(c.types[0], column) {
		return nil
	}
	casts := slices.DeleteFunc(slices.Clone(c.types), func(name string) bool { return !builtinName.MatchString(name) })
	return append(casts, column.Type)
}

// keepsText reports whether a literal of a type has the same text in a column.
func keepsText(literalType string, column *event.Column) bool {
	isWidened := literalType == "integer" && column.Type == "bigint"
	if literalType == column.Type || isWidened {
		return true
	}
	// Like Debezium, we do not pad a string to its column's length.
	unsized := typeModifier.ReplaceAllString(column.Type, "")
	return column.Kind == event.Text && (literalType == unsized || literalType == "bpchar")
}

// constrain adds what the catalog now says of a column, if it still has the same type there.
func (s *shape) constrain(ctx context.Context, types *typeCatalog, i int, a pgdb.Attribute) error {
	column, t := &s.table.Columns[i], s.types[i]
	column.Required = a.Required
	if a.Type != column.Type {
		return nil
	}
	if a.Backfill != nil {
		column.Backfill = &event.Value{}
		values := valueReader{maxElements: len(*a.Backfill), anyBytes: true}
		if err := values.readColumn(column.Backfill, t, []byte(*a.Backfill)); err != nil {
			return err
		}
	}
	if t.isDomain || t.element != nil {
		return nil
	}
	value, ok := parseConstant(a.Expression)
	if !ok {
		column.Computed = computedDefault.MatchString(a.Expression)
		return nil
	}
	isTime := slices.Contains([]event.Kind{event.Date, event.Time, event.Timestamp, event.TimestampTZ}, column.Kind)
	if isTime && relativeTime.MatchString(value.text) {
		column.Computed = true
		return nil
	}
	text := []byte(value.text)
	if casts := value.castsTo(column); casts != nil {
		var err error
		text, err = types.db.Cast(ctx, value.text, casts)
		if err != nil || text == nil {
			return err
		}
	}
	column.Default = text
	if t.convert != nil {
		column.Default, _ = t.convert(nil, text)
	}
	return nil
}
