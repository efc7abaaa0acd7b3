package pipeline

import (
	"time"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

const (
	// cachedValueBytes is the least size of a value that is likely to be stored out of line.
	cachedValueBytes = 1000
	cacheBytes       = 8 << 20
	// cacheLife is how long a cache that is not used keeps its memory.
	cacheLife = 5 * time.Minute
)

// valueCache has the large values of the rows that the stream has changed lately, as of the last change that it was shown.
// It must be shown every change. An entry counts only for the largeShape that it was made under.
//
// It has two generations, and drops the older one when the newer is full.
type valueCache struct {
	newer, older cacheGeneration
	allotted     allotment
	usedAt       time.Time
	scratch      event.Row
}

type cacheGeneration struct {
	rows  map[rowKey]cachedRow
	arena event.Arena
	bytes int
}

// rowKey is a table's OID, and the raw values of a row's identity.
type rowKey struct {
	table    uint32
	identity string
}

type cachedRow struct {
	shape *largeShape
	// values has only the large ones.
	values event.Row
}

func (c *valueCache) isEmpty() bool { return len(c.newer.rows)+len(c.older.rows) == 0 }

// makeRoom must come before a take whose values are then put, since it ends the life of the older values.
func (c *valueCache) makeRoom(out *outbox) {
	// An arena can take twice what is in it.
	if c.newer.rows != nil && c.newer.bytes < c.allotted.bytes/4 {
		return
	}
	c.allotted.renew(out, cacheBytes)
	c.newer, c.older = c.older, c.newer
	c.newer.arena.Reset()
	c.newer.rows, c.newer.bytes = map[rowKey]cachedRow{}, 0
}

// take removes a row's entry, and returns its values, or nil.
func (c *valueCache) take(shape *largeShape, key rowKey) event.Row {
	entry, found := c.newer.rows[key]
	if !found {
		entry = c.older.rows[key]
	}
	delete(c.newer.rows, key)
	delete(c.older.rows, key)
	if entry.shape != shape {
		return nil
	}
	return entry.values
}

// put keeps the large values of a row, if it has any and they are not too large.
func (c *valueCache) put(shape *largeShape, key rowKey, row event.Row) {
	c.scratch = c.scratch[:0]
	size := 0
	for i, value := range row {
		if !isLarge(&value) || !shape.Needs(i) {
			value = event.Value{}
		}
		size += len(value.Raw)
		c.scratch = append(c.scratch, value)
	}
	defer clear(c.scratch)
	if size == 0 || size > c.allotted.bytes/8 {
		return
	}
	values, bytes := c.newer.arena.Keep(c.scratch)
	c.newer.rows[key] = cachedRow{shape, values}
	c.newer.bytes += bytes + len(key.identity)
	c.usedAt = time.Now()
}

func isLarge(v *event.Value) bool { return v.LookedUp || len(v.Raw) >= cachedValueBytes }

func (c *valueCache) releaseIfIdle(out *outbox) {
	if c.allotted.bytes > 0 && time.Since(c.usedAt) > cacheLife {
		c.allotted.renew(out, 0)
		*c = valueCache{}
	}
}
