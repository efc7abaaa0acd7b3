package event

import "unsafe"

// Arena holds copies of rows. Once it is reset and used again, it allocates next to nothing.
type Arena struct {
	values []Value
	texts  []byte
}

// Reset ends the life of all its rows.
func (a *Arena) Reset() { a.values, a.texts = a.values[:0], a.texts[:0] }

// Clone returns a row that borrows nothing, and how many bytes it takes.
func (r Row) Clone() (Row, int) { return new(Arena).Keep(r) }

// Keep is Clone into the arena.
func (a *Arena) Keep(r Row) (Row, int) {
	if r == nil {
		return nil, 0
	}
	length := 0
	for i := range r {
		if length += len(r[i].Raw); !sameBytes(r[i].Text, r[i].Raw) {
			length += len(r[i].Text)
		}
	}
	kept, texts := carve(&a.values, len(r)), carve(&a.texts, length)
	keep := func(text []byte) []byte {
		n := copy(texts, text)
		text, texts = texts[:n:n], texts[n:]
		return text
	}
	size := length + len(r)*int(unsafe.Sizeof(Value{}))
	for i := range r {
		from, to, more := &r[i], &kept[i], 0
		to.Form, to.LookedUp, to.Raw = from.Form, from.LookedUp, keep(from.Raw)
		if to.Text = to.Raw; !sameBytes(from.Text, from.Raw) {
			to.Text = keep(from.Text)
		}
		if to.Elements = nil; from.Elements != nil {
			to.Elements, more = a.Keep(from.Elements)
		}
		size += more
	}
	return kept, size
}

// carve takes a part that is not nil from a slab. A slab that is too small is left to the rows that are in it.
func carve[T any](slab *[]T, length int) []T {
	if *slab == nil || cap(*slab)-len(*slab) < length {
		*slab = make([]T, 0, max(length, 2*cap(*slab)))
	}
	start := len(*slab)
	*slab = (*slab)[:start+length]
	return (*slab)[start : start+length : start+length]
}

func sameBytes(a, b []byte) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
