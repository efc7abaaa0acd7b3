package replication

import "github.com/headgate-cdc/headgate/dataplane/event"

// subtypes goes by name, since an extension's types have no fixed OID.
var subtypes = map[string]event.Subtype{
	"bpchar": event.Plain, "char": event.Plain, "name": event.Plain, "citext": event.Plain, "isbn": event.Plain,
	"inet": event.Plain, "cidr": event.Plain, "macaddr": event.Plain, "macaddr8": event.Plain,
	"int4range": event.Plain, "int8range": event.Plain, "numrange": event.Plain,
	"daterange": event.Plain, "tsrange": event.Plain, "tstzrange": event.Plain,

	"xml": event.XML, "ltree": event.LabelPath, "tsvector": event.Lexemes, "hstore": event.Pairs,
	"bit": event.Bits, "varbit": event.Bits, "timetz": event.ZonedTime,
	"vector": event.Vector, "halfvec": event.HalfVector, "sparsevec": event.SparseVector,

	"geometry": event.Geometry, "geography": event.Geography,
	"point": event.Point, "line": event.Line, "lseg": event.Segment, "box": event.Box,
	"path": event.Path, "polygon": event.Polygon, "circle": event.Circle,
}

// detail describes a column of the type, with its type modifier.
func (t *valueType) detail(modifier int32) (d event.Detail) {
	// Descend to an array's innermost elements. A domain or money on the way brings its own modifier.
	for {
		if t.isDomain || t.subtype == event.Money {
			modifier = t.modifier
		}
		if t.element == nil {
			break
		}
		t = t.element
		d.Array = true
	}
	d.Subtype = t.subtype
	d.Labels = t.labels
	d.Sized = modifier >= 0
	switch {
	case t.subtype == event.Money:
		d.Scale = int(modifier)
	case t.kind == event.Decimal && d.Sized:
		// Less an offset of 4, the modifier has the precision in its high 16 bits, and a signed scale in its low 11.
		packed := modifier - 4
		d.Size = int(packed) >> 16
		d.Scale = int(int16(packed) << 5 >> 5)
	default:
		d.Size = int(modifier)
	}
	return d
}
