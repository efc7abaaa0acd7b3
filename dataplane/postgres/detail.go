package postgres

import (
	"regexp"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/internal/source"
)

// subtypes goes by name, since an extension's types have no fixed OID.
var subtypes = map[string]event.Subtype{
	"bpchar": event.Plain, "char": event.Plain, "name": event.Plain, "citext": event.Plain, "isbn": event.Plain,
	"inet": event.Plain, "cidr": event.Plain, "macaddr": event.Plain, "macaddr8": event.Plain,
	"int4range": event.Plain, "int8range": event.Plain, "numrange": event.Plain, "daterange": event.Plain, "tsrange": event.Plain, "tstzrange": event.Plain,
	"xml": event.XML, "ltree": event.LabelPath, "tsvector": event.Lexemes, "bit": event.Bits, "varbit": event.Bits, "timetz": event.ZonedTime, "hstore": event.Pairs,
	"vector": event.Vector, "halfvec": event.HalfVector, "sparsevec": event.SparseVector, "geometry": event.Geometry, "geography": event.Geography,
	"point": event.Point, "line": event.Line, "lseg": event.Segment, "box": event.Box, "path": event.Path, "polygon": event.Polygon, "circle": event.Circle,
}

// detail describes a column of the type, with its type modifier.
func (t *valueType) detail(modifier int32) (d event.Detail) {
	for ; ; t, d.Array = t.element, true {
		if t.isDomain || t.subtype == event.Money {
			modifier = t.modifier
		}
		if t.element == nil {
			break
		}
	}
	d.Subtype, d.Labels, d.Sized, d.Size = t.subtype, t.labels, modifier >= 0, int(modifier)
	switch {
	case t.subtype == event.Money:
		d.Size, d.Scale = 0, int(modifier)
	case t.kind == event.Decimal && d.Sized: // after a header of 4, 16 bits of precision and a signed 11 of scale
		d.Size, d.Scale = int(modifier-4)>>16, int(int16(modifier-4)<<5>>5)
	}
	return d
}

var (
	constantDefault = regexp.MustCompile(`^(?:'((?:[^']|'')*)'(?:::[^']+)?|(-?[0-9.]+|true|false))$`)
	computedDefault = regexp.MustCompile(`^\(?[\w.]+\(|^(?i:current_(?:date|time|timestamp)|localtime|localtimestamp)$`)
)

// constrain adds what the catalog now says of a column, if it still has the same type there.
func (s *shape) constrain(i int, a source.Attribute) {
	column, t := &s.table.Columns[i], s.types[i]
	if column.Required = a.Required; a.Type != column.Type || t.isDomain || t.element != nil {
		return
	}
	column.Computed = computedDefault.MatchString(a.Expression)
	if match := constantDefault.FindStringSubmatch(a.Expression); match != nil {
		column.Default = append([]byte{}, strings.ReplaceAll(match[1], "''", "'")+match[2]...)
		if t.convert != nil && t.kind != event.Bool {
			column.Default, _ = t.convert(nil, column.Default)
		}
	}
}
