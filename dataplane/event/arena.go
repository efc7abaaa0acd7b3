package event

import "unsafe"

const valueBytes = int(unsafe.Sizeof(Value{}))

// Arena holds copies of rows. Once it is reset and used again, it allocates next to nothing.
type Arena struct {
	values []Value
	texts  []byte
}

// Reset ends the life of all its rows, and lets go of what a very large one has taken.
func (a *Arena) Reset() {
	const mostBytes = 16 << 20
	if a.values, a.texts = a.values[:0], a.texts[:0]; cap(a.values)*valueBytes+cap(a.texts) > mostBytes {
		*a = Arena{}
	}
}

// Clone returns a row that borrows nothing, and how many bytes it takes.
func (r Row) Clone() (Row, int) { return new(Arena).Keep(r) }

// Keep is Clone into the arena.
func (a *Arena) Keep(r Row) (Row, int) {
	if r == nil {
		return nil, 0
	}
	values, bytes := measure(r)
	room := Arena{carve(&a.values, values), carve(&a.texts, bytes)}
	return room.fill(r), values*valueBytes + bytes
}

func measure(list []Value) (values, bytes int) {
	for i := range list {
		if bytes += len(list[i].Raw); !sameBytes(list[i].Text, list[i].Raw) {
			bytes += len(list[i].Text)
		}
		if list[i].Elements != nil {
			moreValues, moreBytes := measure(list[i].Elements)
			values, bytes = values+moreValues, bytes+moreBytes
		}
	}
	return values + len(list), bytes
}

// fill copies values into the front of what the arena's slices have left.
func (a *Arena) fill(list []Value) []Value {
	kept := a.values[:len(list):len(list)]
	a.values = a.values[len(list):]
	keep := func(text []byte) []byte {
		n := copy(a.texts, text)
		text, a.texts = a.texts[:n:n], a.texts[n:]
		return text
	}
	for i := range list {
		from, to := &list[i], &kept[i]
		to.Form, to.LookedUp, to.Raw = from.Form, from.LookedUp, keep(from.Raw)
		if to.Text = to.Raw; !sameBytes(from.Text, from.Raw) {
			to.Text = keep(from.Text)
		}
		if to.Elements = nil; from.Elements != nil {
			to.Elements = a.fill(from.Elements)
		}
	}
	return kept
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
