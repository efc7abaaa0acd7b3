package replication

import "github.com/headgate-cdc/headgate/dataplane/event"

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
