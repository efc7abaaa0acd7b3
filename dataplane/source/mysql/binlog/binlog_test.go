package binlog

import (
	"bytes"
	"errors"
	"hash/crc32"
	"runtime"
	"testing"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/headgate-cdc/headgate/dataplane/source/connection"
)

// rawEvent returns an event without a checksum.
func rawEvent(kind Type, body []byte) []byte {
	header := make([]byte, HeaderBytes)
	header[4] = byte(kind)
	order.PutUint32(header[9:], uint32(HeaderBytes+len(body)))
	return append(header, body...)
}

// payloadOf compresses an event, some times over.
func payloadOf(raw []byte, times int) *Event {
	body := bytes.NewBuffer([]byte{2, 1, 0, 0})
	encoder, _ := zstd.NewWriter(body, zstd.WithWindowSize(usualWindowBytes), zstd.WithEncoderLevel(zstd.SpeedFastest))
	for range times {
		_, _ = encoder.Write(raw)
	}
	_ = encoder.Close()
	return &Event{Type: TransactionPayload, Body: body.Bytes()}
}

func deflated(length []byte, content string) []byte {
	packed := bytes.NewBuffer(append([]byte{0x80 | byte(len(length))}, length...))
	encoder := zlib.NewWriter(packed)
	_, _ = encoder.Write([]byte(content))
	_ = encoder.Close()
	return packed.Bytes()
}

func TestChecksumsAreCheckedOnceAFileSaysThatItHasThem(t *testing.T) {
	var p Parser
	raw := rawEvent(XID, []byte("12345678"))
	summed := order.AppendUint32(bytes.Clone(raw), crc32.ChecksumIEEE(raw))
	if e, err := p.Parse(raw); err != nil || string(e.Body) != "12345678" {
		t.Errorf("without checksums: %q, %v", e.Body, err)
	}
	if _, err := p.Parse(rawEvent(FormatDescription, []byte{1, 0, 0, 0, 0})); err != nil {
		t.Fatal(err)
	}
	if e, err := p.Parse(summed); err != nil || string(e.Body) != "12345678" {
		t.Errorf("with checksums: %q, %v", e.Body, err)
	}
	summed[HeaderBytes]++
	if _, err := p.Parse(summed); !errors.Is(err, ErrChecksum) {
		t.Errorf("a damaged event gives %v", err)
	}
}

func TestALargeCompressedTransactionTakesLittleMemory(t *testing.T) {
	const eventBytes, count = 100_000, 2000
	payload := payloadOf(rawEvent(TableMap, bytes.Repeat([]byte("x"), eventBytes)), count)
	d := NewDecompressor(func(int) func() { return nil })
	defer d.Close()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	read := 0
	err := d.EachInPayload(payload, func(e *Event) error {
		read += len(e.Body)
		return nil
	})
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; err != nil || read != eventBytes*count || taken > 16<<20 {
		t.Errorf("%d bytes were read with %d of memory: %v", read, taken, err)
	}
}

func TestDecompressionKeepsItsBounds(t *testing.T) {
	claiming := func(size uint32) *Event {
		raw := rawEvent(TableMap, nil)
		order.PutUint32(raw[9:], size)
		return payloadOf(raw, 1)
	}
	d := NewDecompressor(func(int) func() { return nil })
	defer d.Close()
	inflate := func(length ...byte) error {
		_, err := d.Inflate(deflated(length, "text"))
		return err
	}
	unpack := func(payload *Event) error { return d.EachInPayload(payload, func(*Event) error { return nil }) }
	for i, c := range []struct{ got, want error }{
		{unpack(claiming(connection.MaxMessageBytes + 1)), ErrTooLarge},
		{unpack(claiming(connection.LargeMessageBytes + 1)), connection.ErrNoMemory},
		{unpack(claiming(100)), ErrMalformed},
		{inflate(0xff, 0xff, 0xff, 0xff), ErrTooLarge},
		{inflate(0x20, 0, 0), connection.ErrNoMemory},
		{inflate(5), ErrMalformed},
		{inflate(4), nil},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("case %d gives %v, want %v", i, c.got, c.want)
		}
	}
}

// FuzzEvents gives a body to the parser of every type.
func FuzzEvents(f *testing.F) {
	f.Add(payloadOf(rawEvent(Query, []byte("BEGIN")), 2).Body)
	f.Add(deflated([]byte{4}, "text"))
	f.Add(bytes.Repeat([]byte{2}, 60))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _ = (&Parser{hasChecksums: true}).Parse(body)
		_, _ = ParseRotate(body)
		_, _ = ParsePrepare(body)
		_, _ = ParseStatement(Query, body)
		_, _ = ParseStatement(ExecuteLoadQuery, body)
		for _, kind := range []Type{GTID, TaggedGTID, MariaDBGTID} {
			if start, err := ParseStart(&Event{Type: kind, Body: body}); err == nil && start.ID.IsZero() {
				t.Error("a transaction has no number")
			}
		}
		d := NewDecompressor(func(int) func() { return nil })
		defer d.Close()
		if text, _ := d.Inflate(body); len(text) > connection.LargeMessageBytes {
			t.Errorf("%d bytes were inflated without an allowance", len(text))
		}
		_ = d.EachInPayload(&Event{Body: body}, func(*Event) error { return nil })
	})
}
