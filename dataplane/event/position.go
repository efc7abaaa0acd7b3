package event

// Position is a place in a source's log, between two transactions. It is immutable.
//
// Positions are only partly ordered: of two sets of MySQL GTIDs, neither need contain the other. So they are
// compared by Covers alone, and "does not cover" never means "is earlier". The zero Position is before all others.
type Position struct {
	native NativePosition
}

// NativePosition is a Position in an adapter's own terms, such as an LSN.
// Covers is given only positions of the same adapter.
type NativePosition interface {
	Covers(other NativePosition) bool
	// String returns the source's usual notation, which the adapter can parse again.
	String() string
}

// PositionAt wraps an adapter's position.
func PositionAt(native NativePosition) Position { return Position{native} }

// Native returns the adapter's own form of the position, or nil for the zero Position.
func (p Position) Native() NativePosition { return p.native }

// IsZero reports whether p is the zero Position.
func (p Position) IsZero() bool { return p.native == nil }

// Covers reports whether every transaction that precedes other also precedes p.
func (p Position) Covers(other Position) bool {
	if other.native == nil {
		return true
	}
	return p.native != nil && p.native.Covers(other.native)
}

// Equal reports whether the same transactions precede both positions.
func (p Position) Equal(other Position) bool { return p.Covers(other) && other.Covers(p) }

// String returns the source's notation, or "" for the zero Position.
func (p Position) String() string {
	if p.native == nil {
		return ""
	}
	return p.native.String()
}

// MarshalText returns what String does. Only an adapter can parse it.
func (p Position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }
