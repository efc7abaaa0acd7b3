package gtid

import (
	"cmp"
	"slices"
	"sort"
)

// Set is a set of transactions. The zero Set is empty.
//
// MySQL's may have holes. MariaDB's has the last transaction of each domain, which stands for all lower numbers.
type Set struct {
	// newest is the span that was last added to. It stands apart, so that the next set can share all the others.
	newest span
	// others is sorted. No two spans of a set overlap or touch.
	others []span
}

// span is the numbers from first to last of one origin. The zero span is empty.
type span struct {
	origin      Origin
	first, last uint64
	// server is that of MariaDB's last transaction.
	server uint32
}

func (s span) end() ID { return ID{Origin: s.origin, Number: s.last, Server: s.server} }

func (s *span) holds(other *span) bool {
	return s.first <= other.first && other.last <= s.last && s.origin == other.origin
}

func (s span) compare(other span) int {
	return cmp.Or(s.origin.compare(other.origin), cmp.Compare(s.first, other.first))
}

func spanOf(id ID) span {
	if id.IsDomain {
		return span{origin: id.Origin, first: 1, last: id.Number, server: id.Server}
	}
	return span{origin: id.Origin, first: id.Number, last: id.Number}
}

// spans returns a sorted copy of them all.
func (s Set) spans() []span {
	all := slices.Clone(s.others)
	if s.newest.last > 0 {
		all = append(all, s.newest)
	}
	slices.SortFunc(all, span.compare)
	return all
}

// setOf takes spans in any order, and reuses their memory. The one that holds an id becomes the newest.
func setOf(spans []span, newest ID) Set {
	slices.SortFunc(spans, span.compare)
	merged := spans[:0]
	for _, next := range spans {
		n := len(merged)
		switch {
		case next.last < next.first:
		case n == 0 || merged[n-1].origin != next.origin || merged[n-1].last+1 < next.first:
			merged = append(merged, next)
		case next.last > merged[n-1].last:
			merged[n-1].last = next.last
			merged[n-1].server = next.server
		}
	}
	if len(merged) == 0 {
		return Set{}
	}
	wanted := spanOf(newest)
	i := max(slices.IndexFunc(merged, func(s span) bool { return s.holds(&wanted) }), 0)
	set := Set{newest: merged[i]}
	set.others = slices.Delete(merged, i, i+1)
	return set
}

// With returns the set with one more transaction.
func (s Set) With(id ID) Set {
	follows := id.Number == s.newest.last+1 || id.IsDomain && id.Number > s.newest.last
	after := span{origin: id.Origin, first: id.Number + 1, last: id.Number + 1}
	if s.newest.last == 0 || id.Origin != s.newest.origin || !follows || s.holds(&after) {
		return setOf(append(s.spans(), spanOf(id)), id)
	}
	s.newest.last = id.Number
	s.newest.server = id.Server
	return s
}

// Without returns the set without a transaction. One of MariaDB's takes all later ones of its domain with it.
func (s Set) Without(id ID) Set {
	var spans []span
	removed := spanOf(id)
	for _, whole := range s.spans() {
		if !whole.holds(&removed) {
			spans = append(spans, whole)
			continue
		}
		spans = append(spans, span{origin: id.Origin, first: whole.first, last: id.Number - 1, server: id.Server})
		if !id.IsDomain {
			spans = append(spans, span{origin: id.Origin, first: id.Number + 1, last: whole.last})
		}
	}
	return setOf(spans, ID{})
}

// Union returns the transactions that either set has.
func (s Set) Union(other Set) Set { return setOf(append(s.spans(), other.spans()...), ID{}) }

func (s *Set) holds(wanted *span) bool {
	if wanted.last == 0 || s.newest.holds(wanted) {
		return true
	}
	after := sort.Search(len(s.others), func(i int) bool { return s.others[i].compare(*wanted) > 0 })
	return after > 0 && s.others[after-1].holds(wanted)
}

// Contains reports whether the set has a transaction.
func (s *Set) Contains(id ID) bool {
	wanted := spanOf(id)
	return s.holds(&wanted)
}

// Covers reports whether the set has every transaction of another.
func (s *Set) Covers(other *Set) bool {
	if !s.holds(&other.newest) {
		return false
	}
	if len(other.others) == 0 || len(s.others) == len(other.others) && &s.others[0] == &other.others[0] {
		return true
	}
	for i := range other.others {
		if !s.holds(&other.others[i]) {
			return false
		}
	}
	return true
}

// Count returns how many numbers the set has. It rises with every transaction that is added.
func (s *Set) Count() uint64 {
	if s.newest.last == 0 {
		return 0
	}
	count := s.newest.last - s.newest.first + 1
	for i := range s.others {
		count += s.others[i].last - s.others[i].first + 1
	}
	return count
}

// Last returns the highest transaction of an origin, or the zero ID.
func (s Set) Last(origin Origin) ID {
	var last ID
	for _, one := range s.spans() {
		if one.origin == origin {
			last = one.end()
		}
	}
	return last
}

// Origins lists the set's origins.
func (s Set) Origins() []Origin {
	var origins []Origin
	for _, one := range s.spans() {
		origins = append(origins, one.origin)
	}
	return slices.Compact(origins)
}
