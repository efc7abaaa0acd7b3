package event

import "unsafe"

const valueBytes = int(unsafe.Sizeof(Value{}))

// Arena holds copies of rows. Once it is reset and used again, it allocates next to nothing.
type Arena struct {
	values []Value
	texts  []byte
}

// Reset invalidates all the arena's rows, so that their memory can be used again.
// If very large rows have grown the arena, it releases that memory instead.
func (a *Arena) Reset() {
	const mostBytes = 16 << 20
	a.values = a.values[:0]
	a.texts = a.texts[:0]
	if cap(a.values)*valueBytes+cap(a.texts) > mostBytes {
		*a = Arena{}
	}
}

// Clone returns a row that borrows nothing, and how many bytes it takes.
func (r Row) Clone() (Row, int) { return new(Arena).Keep(r) }

// Keep copies a row into the arena. It returns the copy, which is valid until Reset, and how many bytes that takes.
func (a *Arena) Keep(r Row) (Row, int) {
	if r == nil {
		return nil, 0
	}
	values, bytes := measure(r)
	room := Arena{values: allocate(&a.values, values), texts: allocate(&a.texts, bytes)}
	return room.fill(r), values*valueBytes + bytes
}

// measure counts the values of a list, with all their elements, and the bytes of their texts.
func measure(list []Value) (values, bytes int) {
	for i := range list {
		bytes += len(list[i].Raw)
		if !sameBytes(list[i].Text, list[i].Raw) {
			bytes += len(list[i].Text)
		}
		if list[i].Elements != nil {
			moreValues, moreBytes := measure(list[i].Elements)
			values += moreValues
			bytes += moreBytes
		}
	}
	return values + len(list), bytes
}

// fill copies a list to the front of the arena's slices, and advances those past the copy.
func (a *Arena) fill(list []Value) []Value {
	kept := a.values[:len(list):len(list)]
	a.values = a.values[len(list):]
	keep := func(text []byte) []byte {
		n := copy(a.texts, text)
		copied := a.texts[:n:n]
		a.texts = a.texts[n:]
		return copied
	}
	for i := range list {
		from, to := &list[i], &kept[i]
		to.Form = from.Form
		to.LookedUp = from.LookedUp
		to.Raw = keep(from.Raw)
		to.Text = to.Raw
		if !sameBytes(from.Text, from.Raw) {
			to.Text = keep(from.Text)
		}
		to.Elements = nil
		if from.Elements != nil {
			to.Elements = a.fill(from.Elements)
		}
	}
	return kept
}

// allocate reserves length items of a slab, and never returns nil. If the slab is too small, it starts a larger one
// without copying, since earlier rows still point into the old one.
func allocate[T any](slab *[]T, length int) []T {
	if *slab == nil || cap(*slab)-len(*slab) < length {
		*slab = make([]T, 0, max(length, 2*cap(*slab)))
	}
	start := len(*slab)
	*slab = (*slab)[:start+length]
	return (*slab)[start : start+length : start+length]
}

// sameBytes reports whether two slices are the same memory, and not merely equal.
func sameBytes(a, b []byte) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
