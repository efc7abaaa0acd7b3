package event

// Detail is what a schema says of a column beyond its Kind.
type Detail struct {
	Subtype Subtype
	// Size is the declared number of a decimal's digits, of a bit string's bits, or of a time's fractional digits.
	// Scale is a decimal's. Both are valid only if Sized is set.
	Sized       bool
	Size, Scale int
	Array       bool
	Labels      []string // of an Enum or a Set
	// Truncated is the length to which a mask cuts the values, or 0. Starred says that a mask replaces them.
	Truncated int
	Starred   bool

	// The rest is as the source's catalog has it now, which may be later than a change.
	Required bool
	// Default is a constant in the form of the Kind, or nil. Computed says that a function gives the default.
	Default  []byte
	Computed bool
	// Backfill is the constant that existing rows were given when the column was added, or nil if none is known.
	Backfill *Value
}

// Subtype tells apart the types of one Kind.
type Subtype uint8

// The subtypes. Those from Other on are of the kind Text.
const (
	Plain Subtype = iota
	Int8
	Int16
	Int32
	Uint64
	Year
	BitField // an Integer that is declared as Size bits
	Float32
	FixedFloat32 // a Float32 that is declared with a number of digits after its point
	Money
	Elapsed      // a Time that may be negative, or longer than a day: -838:59:59
	LaxDate      // a Date or a timestamp whose day need not exist: 0000-00-00, 2024-00-15, 2024-02-31
	Spatial      // Bytes that hold an SRID in four bytes, the lowest first, and then WKB
	SpatialPoint // likewise, of a point

	Other // nothing is known of its text
	UUID
	XML
	Enum
	Set // labels between commas
	LabelPath
	Lexemes
	Bits         // 0101
	ZonedTime    // 10:00:00.5+05:30
	Pairs        // "a"=>"1", "b"=>NULL
	Vector       // [1,2.5]
	FloatVector  // likewise
	HalfVector   // likewise
	SparseVector // {1:1.5,4:2}/5
	Geometry     // EWKB in hex
	Geography    // likewise
	// These are numbers between brackets and commas.
	Point
	Line
	Segment
	Box
	Path
	Polygon
	Circle
)
