package column

import "github.com/headgate-cdc/headgate/dataplane/event"

// Event describes the column to the pipeline. The caller gives it an ID.
func (c Column) Event() event.Column {
	e := event.Column{Name: c.Name, Type: c.typeText(), Logged: true}
	e.Kind, e.Subtype = c.kind()
	e.Required = !c.Nullable
	e.Default = c.defaultText
	e.Computed = c.isComputed
	switch c.Type {
	case Decimal, Bit:
		e.Sized = true
		e.Size, e.Scale = c.Length, c.Scale
	case Time, DateTime, Timestamp:
		e.Sized = true
		e.Size = c.Scale
	case Float:
		if c.hasDeclaredScale {
			e.Subtype = event.FixedFloat32
		}
	case Enum, Set:
		e.Labels = c.catalogLabels()
	}
	return e
}

type kind struct {
	kind    event.Kind
	subtype event.Subtype
}

var kinds = map[Type]kind{
	Decimal:   {event.Decimal, event.Plain},
	Float:     {event.Float, event.Float32},
	Double:    {event.Float, event.Plain},
	Bit:       {event.Integer, event.BitField},
	Year:      {event.Integer, event.Year},
	Date:      {event.Date, event.LaxDate},
	Time:      {event.Time, event.Elapsed},
	DateTime:  {event.Timestamp, event.LaxDate},
	Timestamp: {event.TimestampTZ, event.LaxDate},
	Char:      {event.Text, event.Plain},
	VarChar:   {event.Text, event.Plain},
	Text:      {event.Text, event.Plain},
	Binary:    {event.Bytes, event.Plain},
	VarBinary: {event.Bytes, event.Plain},
	Blob:      {event.Bytes, event.Plain},
	Enum:      {event.Text, event.Enum},
	Set:       {event.Text, event.Set},
	JSON:      {event.JSON, event.Plain},
	Geometry:  {event.Bytes, event.Spatial},
	Vector:    {event.Text, event.FloatVector},
	UUID:      {event.Text, event.UUID},
	Inet6:     {event.Text, event.Plain},
	Inet4:     {event.Text, event.Plain},
}

// The narrowest subtypes that hold each integer type.
var (
	signedSubtypes   = [...]event.Subtype{event.Int8, event.Int16, event.Int32, event.Int32, event.Plain}
	unsignedSubtypes = [...]event.Subtype{event.Int16, event.Int32, event.Int32, event.Plain, event.Uint64}
)

func (c Column) kind() (event.Kind, event.Subtype) {
	switch {
	case c.Unsigned:
		return event.Integer, unsignedSubtypes[c.Type]
	case c.Type.isInteger():
		return event.Integer, signedSubtypes[c.Type]
	case c.typeName() == "point":
		return event.Bytes, event.SpatialPoint
	default:
		return kinds[c.Type].kind, kinds[c.Type].subtype
	}
}
