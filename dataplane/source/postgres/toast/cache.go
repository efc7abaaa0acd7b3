package toast

import (
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source"
)

const (
	cacheBytes = 8 << 20
	// cacheLife is how long a cache that is not used keeps its memory.
	cacheLife = 5 * time.Minute
)

// valueCache has the large values of the rows that the stream has changed lately, as of the last change that it was
// shown. Unless it is empty, it must be shown every change. An entry counts only for the shape that it was made under.
//
// It has two generations, and drops the older one when the newer is full.
type valueCache struct {
	memory       source.Memory
	reserved     source.Reservation
	newer, older generation
	usedAt       time.Time
	scratch      event.Row
}

type generation struct {
	rows  map[rowKey]cachedRow
	arena event.Arena
	bytes int
}

type cachedRow struct {
	shape *shape
	// values has only the large ones.
	values event.Row
}

func (c *valueCache) isEmpty() bool { return len(c.newer.rows)+len(c.older.rows) == 0 }

// apply fills in what the cache knows of an update, and brings the cache up to date with any change.
func (c *valueCache) apply(s *shape, change *event.Change, hasLargeValue bool) {
	old, now := s.keys(change)
	if !hasLargeValue {
		c.take(s, old)
		c.take(s, now)
		return
	}
	c.makeRoom()
	known := c.take(s, old)
	for i := range known {
		if change.Op == event.Update && change.After[i].Form == event.NotSent && known[i].Form != event.NotSent {
			change.After[i] = known[i]
			change.After[i].LookedUp = true
		}
	}
	c.take(s, now)
	c.put(s, now, change.After)
}

// putUnlessKnown keeps a row's values, unless the stream has shown the cache later ones.
func (c *valueCache) putUnlessKnown(s *shape, key rowKey, row event.Row) {
	c.makeRoom()
	if known := c.take(s, key); known != nil {
		row = known
	}
	c.put(s, key, row)
}

// makeRoom ends the life of the older generation's values, so it must come before a take whose values are then put.
func (c *valueCache) makeRoom() {
	// There are two generations, and an arena can take twice what is in it.
	if c.newer.rows != nil && c.newer.bytes < c.reserved.Bytes()/4 {
		return
	}
	c.reserved.Renew(c.memory, cacheBytes)
	c.newer, c.older = c.older, c.newer
	c.newer.arena.Reset()
	c.newer.rows = map[rowKey]cachedRow{}
	c.newer.bytes = 0
}

// take removes a row's entry, and returns its values, or nil.
func (c *valueCache) take(s *shape, key rowKey) event.Row {
	entry, found := c.newer.rows[key]
	if !found {
		entry = c.older.rows[key]
	}
	delete(c.newer.rows, key)
	delete(c.older.rows, key)
	if entry.shape != s {
		return nil
	}
	return entry.values
}

// put keeps the large values of a row, if it has any and they are not too large.
func (c *valueCache) put(s *shape, key rowKey, row event.Row) {
	c.scratch = c.scratch[:0]
	size := 0
	for i, value := range row {
		if !isLarge(&value) || !s.needed[i] {
			value = event.Value{}
		}
		size += len(value.Raw)
		c.scratch = append(c.scratch, value)
	}
	defer clear(c.scratch)
	if size == 0 || size > c.reserved.Bytes()/8 {
		return
	}
	values, bytes := c.newer.arena.Keep(c.scratch)
	c.newer.rows[key] = cachedRow{s, values}
	c.newer.bytes += bytes + len(key.identity)
	c.usedAt = time.Now()
}

func (c *valueCache) releaseIfIdle() {
	if c.reserved.Bytes() > 0 && time.Since(c.usedAt) > cacheLife {
		c.reserved.Renew(c.memory, 0)
		*c = valueCache{memory: c.memory}
	}
}
