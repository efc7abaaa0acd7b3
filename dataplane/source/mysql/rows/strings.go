package rows

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"io"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"github.com/klauspost/compress/flate"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
)

// maxValueBytes bounds what the compressed values of one change may grow to, and the text of a JSON value.
const maxValueBytes = 128 << 20

var tooLarge = event.Value{Form: event.Unfit, Text: []byte("grows to over 128 MiB when it is decoded")}

// readString reads a value that follows its length.
func (d *Decoder) readString(v *event.Value, f *field) {
	stored := d.in.prefixed(f.size)
	if f.isCompressed && len(stored) > 0 {
		var fits bool
		stored, fits = d.inflate(stored)
		if !fits {
			*v = tooLarge
			return
		}
	}
	switch f.Type {
	case column.VarChar, column.Text:
		d.scratch.SetText(v, stored, f.Charset)
	case column.Char:
		d.scratch.SetText(v, f.Charset.TrimPadding(stored), f.Charset)
	case column.Binary:
		column.SetScalar(v, d.pad(stored, f.paddedBytes))
	case column.JSON:
		d.readJSON(v, stored)
	case column.Vector:
		d.scratch.SetVector(v, stored)
	case column.UUID, column.Inet6, column.Inet4:
		padded := d.pad(stored, f.paddedBytes)
		column.SetScalar(v, d.scratch.Keep(appendIdentifier(d.scratch, f.Type, padded)))
	default:
		column.SetScalar(v, stored)
	}
}

// pad restores the zeros that the binlog leaves off the end of a BINARY. The result has at least that length.
func (d *Decoder) pad(stored []byte, length int) []byte {
	if len(stored) >= length {
		d.in.require(len(stored) == length)
		return stored
	}
	padded := []byte(d.scratch)
	padded = append(padded, stored...)
	for range length - len(stored) {
		padded = append(padded, 0)
	}
	return d.scratch.Keep(padded)
}

func appendIdentifier(dst []byte, t column.Type, stored []byte) []byte {
	switch t {
	case column.Inet4:
		return netip.AddrFrom4([4]byte(stored)).AppendTo(dst)
	case column.Inet6:
		return appendInet6(dst, stored)
	}
	dst = hex.AppendEncode(dst, stored[:4])
	for at := 4; at < 10; at += 2 {
		dst = hex.AppendEncode(append(dst, '-'), stored[at:at+2])
	}
	return hex.AppendEncode(append(dst, '-'), stored[10:])
}

// appendInet6 writes an address as MariaDB does. Unlike package netip, that shortens even a single group of zeros,
// and has the dotted form for IPv4-compatible addresses too.
func appendInet6(dst, address []byte) []byte {
	const groups = 8
	group := func(i int) uint64 { return uint64(binary.BigEndian.Uint16(address[2*i:])) }
	var gapStart, gapLength, zeros int
	for i := range groups {
		zeros++
		if group(i) != 0 {
			zeros = 0
		}
		if zeros > gapLength {
			gapStart, gapLength = i+1-zeros, zeros
		}
	}
	switch {
	case gapStart == 0 && gapLength == 6:
		return appendIdentifier(append(dst, "::"...), column.Inet4, address[12:])
	case gapStart == 0 && gapLength == 5 && group(5) == 0xffff:
		return appendIdentifier(append(dst, "::ffff:"...), column.Inet4, address[12:])
	}
	for i := 0; i < groups; i++ {
		if gapLength > 0 && i == gapStart {
			dst = append(dst, "::"...)
			i += gapLength - 1
			continue
		}
		if i > 0 && i != gapStart+gapLength {
			dst = append(dst, ':')
		}
		dst = strconv.AppendUint(dst, group(i), 16)
	}
	return dst
}

// inflater is pooled because it is large, and most tables never need one.
type inflater struct {
	source bytes.Reader
	reader io.Reader
}

var inflaters = sync.Pool{New: func() any { return &inflater{reader: flate.NewReader(new(bytes.Reader))} }}

// inflate returns the value of one of MariaDB's COMPRESSED columns. The first byte is 0 if the server found nothing
// to gain. Otherwise it says how the original length and the deflated bytes follow.
func (d *Decoder) inflate(stored []byte) (value []byte, fits bool) {
	const (
		methodMask, zlibMethod = 0xf0, 0x80
		lacksWrapper           = 0x08
		lengthBytesMask        = 0x07
		wrapperBytes           = 2
	)
	header := stored[0]
	in := cursor{rest: stored[1:]}
	if header == 0 {
		return in.rest, true
	}
	length := in.bigEndian(int(header & lengthBytesMask))
	if header&lacksWrapper == 0 {
		in.take(wrapperBytes)
	}
	if length > uint64(maxValueBytes-d.inflated) {
		return nil, false
	}
	d.inflated += int(length)
	inflated, err := appendInflated(d.scratch, in.rest, int(length))
	d.in.require(err == nil && !in.failed && header&methodMask == zlibMethod)
	return d.scratch.Keep(inflated), true
}

// appendInflated grows dst only as the bytes come, since the length may be a lie.
func appendInflated(dst, deflated []byte, length int) ([]byte, error) {
	z := inflaters.Get().(*inflater)
	defer inflaters.Put(z)
	defer z.source.Reset(nil)
	z.source.Reset(deflated)
	err := z.reader.(flate.Resetter).Reset(&z.source, nil)
	for step := 32 << 10; length > 0 && err == nil; step *= 2 {
		n := min(step, length)
		dst = slices.Grow(dst, n)[:len(dst)+n]
		_, err = io.ReadFull(z.reader, dst[len(dst)-n:])
		length -= n
	}
	return dst, err
}
