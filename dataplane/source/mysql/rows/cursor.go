package rows

import (
	"encoding/binary"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
)

// cursor reads bytes that may be malformed. After a read has failed, all reads return nothing or zero, so that the
// caller need check only once.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) fail() {
	c.rest = nil
	c.failed = true
}

// require fails unless a condition holds.
func (c *cursor) require(holds bool) {
	if !holds {
		c.fail()
	}
}

func (c *cursor) take(length int) []byte {
	if uint(length) > uint(len(c.rest)) {
		c.fail()
		return nil
	}
	taken := c.rest[:length:length]
	c.rest = c.rest[length:]
	return taken
}

// littleEndian reads an unsigned number of at most eight bytes.
func (c *cursor) littleEndian(size int) (n uint64) {
	if len(c.rest) >= 8 {
		n = binary.LittleEndian.Uint64(c.rest) & (1<<(8*uint(size)) - 1)
		c.rest = c.rest[size:]
		return n
	}
	for i, b := range c.take(size) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

// bigEndian reads an unsigned number of at most eight bytes.
func (c *cursor) bigEndian(size int) (n uint64) {
	for _, b := range c.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

// prefixed reads bytes that follow their length, which takes size bytes.
func (c *cursor) prefixed(size int) []byte { return c.take(int(c.littleEndian(size))) }

// packed reads a length-encoded integer.
func (c *cursor) packed() uint64 {
	n, size := column.PackedInteger(c.rest)
	c.rest = c.rest[size:]
	c.require(size > 0)
	return n
}

// packedBytes reads bytes that follow their length, which is length-encoded.
func (c *cursor) packedBytes() []byte { return c.take(int(c.packed())) }

// bitmap reads a bitmap of that many bits.
func (c *cursor) bitmap(bits int) []byte { return c.take((bits + 7) / 8) }

// isSet reads a bitmap whose bytes each begin with their lowest bit.
func isSet(bitmap []byte, bit int) bool { return bitmap[bit>>3]&(1<<(bit&7)) != 0 }
