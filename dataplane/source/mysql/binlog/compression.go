package binlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/headgate-cdc/headgate/dataplane/source/connection"
)

// ErrTooLarge says that one event would have more than connection.MaxMessageBytes once it is decompressed.
var ErrTooLarge = errors.New("a compressed event is too large")

// Decompressor unpacks one event at a time, within the memory that it is allowed. It must be closed.
type Decompressor struct {
	allow  connection.Allowance
	buffer connection.Buffer
	input  bytes.Reader
	zstd   *zstd.Decoder
	zlib   io.ReadCloser
}

// NewDecompressor takes an allowance for large events, or nil.
func NewDecompressor(allow connection.Allowance) *Decompressor {
	return &Decompressor{allow: allow, buffer: connection.Buffer{Allow: allow}}
}

// Close frees its memory. It can be used again.
func (d *Decompressor) Close() {
	d.buffer.Release()
	if d.zstd != nil {
		d.zstd.Close()
		d.zstd = nil
	}
}

// Release frees what the last call has returned.
func (d *Decompressor) Release() { d.buffer.Release() }

// Inflate unpacks the SQL or the rows of one of MariaDB's compressed events. The result is valid until the next call.
func (d *Decompressor) Inflate(packed []byte) ([]byte, error) {
	// The low bits of the first byte count the bytes of the length, which follows with its highest byte first.
	if len(packed) == 0 || len(packed) <= 1+int(packed[0]&7) {
		return nil, ErrMalformed
	}
	dataAt := 1 + int(packed[0]&7)
	var length uint64
	for _, b := range packed[1:dataAt] {
		length = length<<8 | uint64(b)
	}
	if length > connection.MaxMessageBytes {
		return nil, ErrTooLarge
	}
	d.input.Reset(packed[dataAt:])
	if err := d.resetZlib(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	d.buffer.Release()
	return d.readMore(d.zlib, 0, int(length))
}

func (d *Decompressor) resetZlib() (err error) {
	if resetter, canReset := d.zlib.(zlib.Resetter); canReset {
		return resetter.Reset(&d.input, nil)
	}
	d.zlib, err = zlib.NewReader(&d.input)
	return err
}

// readMore fills the buffer from one length up to another.
func (d *Decompressor) readMore(from io.Reader, filled, length int) ([]byte, error) {
	data, err := d.buffer.Resize(length)
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(from, data[filled:]); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return data, nil
}

// EachInPayload passes on the events of MySQL's compressed transaction, one at a time, so that the whole is never in
// memory. They have the offsets of the payload. It returns visit's error as it is.
func (d *Decompressor) EachInPayload(payload *Event, visit func(*Event) error) error {
	packed, isCompressed, err := splitPayload(payload.Body)
	if err != nil {
		return err
	}
	d.input.Reset(packed)
	var events io.Reader = &d.input
	if isCompressed {
		release, err := d.resetZstd(packed)
		if err != nil {
			return err
		}
		defer release()
		events = d.zstd
	}
	defer d.buffer.Release()
	for {
		e, err := d.readEvent(events)
		if err == io.EOF { //nolint:errorlint // A wrapped one is from the middle of an event.
			return nil
		}
		if err != nil {
			return err
		}
		e.Start = payload.Start
		e.End = payload.End
		if err := visit(&e); err != nil {
			return err
		}
	}
}

// splitPayload skips a list of fields, each of which is a type, a length and a value. The type 0 ends it.
func splitPayload(body []byte) (packed []byte, isCompressed bool, err error) {
	const compressionField, zstdCompression = 2, 0
	for len(body) > 1 && body[0] != 0 {
		value, _, size, err := mysql.LengthEncodedString(body[1:])
		if err != nil || len(value) == 0 {
			return nil, false, ErrMalformed
		}
		if body[0] == compressionField {
			isCompressed = value[0] == zstdCompression
		}
		body = body[1+size:]
	}
	if len(body) == 0 {
		return nil, false, ErrMalformed
	}
	return body[1:], isCompressed, nil
}

// usualWindowBytes is what zstd needs at the server's default level of compression.
const usualWindowBytes = 2 << 20

// resetZstd also sets aside the memory for a larger window, until release is called.
func (d *Decompressor) resetZstd(packed []byte) (release func(), err error) {
	var frame zstd.Header
	if err := frame.Decode(packed); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	window := max(frame.WindowSize, usualWindowBytes)
	if frame.SingleSegment {
		window = max(window, frame.FrameContentSize)
	}
	if window > connection.MaxMessageBytes {
		return nil, ErrTooLarge
	}
	release = func() {}
	if window > usualWindowBytes {
		release, err = d.reserveWindow(int(window))
		if err != nil {
			return nil, err
		}
	}
	if d.zstd == nil {
		// It fails only for invalid options.
		d.zstd, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
	}
	return release, d.zstd.Reset(&d.input)
}

// reserveWindow drops the decoder now and at the release, so that none outlasts the memory that is set aside for it.
func (d *Decompressor) reserveWindow(bytes int) (release func(), err error) {
	d.Close()
	if d.allow == nil {
		return d.Close, nil
	}
	giveBack := d.allow(bytes)
	if giveBack == nil {
		return nil, connection.ErrNoMemory
	}
	return func() {
		d.Close()
		giveBack()
	}, nil
}

// readEvent returns io.EOF after the last one.
func (d *Decompressor) readEvent(from io.Reader) (Event, error) {
	const sizeAt = 9
	d.buffer.Release()
	header, _ := d.buffer.Resize(HeaderBytes) // One so small needs no allowance.
	if n, err := io.ReadFull(from, header); n == 0 && errors.Is(err, io.EOF) {
		return Event{}, io.EOF
	} else if err != nil {
		return Event{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	size := int(order.Uint32(header[sizeAt:]))
	if size > connection.MaxMessageBytes {
		return Event{}, ErrTooLarge
	}
	raw, err := d.readMore(from, HeaderBytes, max(size, HeaderBytes))
	if err != nil {
		return Event{}, err
	}
	return ParseHeader(raw)
}
