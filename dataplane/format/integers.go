package format

import (
	"encoding/binary"
	"strconv"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
)

// uint64Schema is a decimal, since neither Kafka Connect nor Avro has an integer that is wide enough.
var uint64Schema = schema.Bytes.Connect("Decimal").With("scale", "0").With("connect.decimal.precision", "20")

func (f forms) integer(d event.Detail) form {
	result := form{Schema: schema.Int64, write: always(appendRaw), zero: "0", placeholder: []byte("0")}
	switch {
	case d.Subtype == event.Int8:
		result.Schema = schema.Int8
	case d.Subtype == event.Int16:
		result.Schema = schema.Int16
	case d.Subtype == event.Year && f.isDebezium():
		result.Schema = schema.Int32.Debezium("time.Year")
	case d.Subtype == event.Int32, d.Subtype == event.Year:
		result.Schema = schema.Int32
	case d.Subtype == event.BitField && f.isDebezium():
		return bitFieldForm(d)
	case d.Subtype == event.Uint64 && f.isDebezium() && f.UnsignedBigints == "precise":
		write := func(dst, text []byte) ([]byte, bool) { return appendUnscaled(dst, text, 0) }
		return form{Schema: uint64Schema, write: write, zero: `"AA=="`, placeholder: []byte("0")}
	case d.Subtype == event.Uint64 && f.isDebezium():
		result.write = appendAsSigned
	case d.Subtype == event.Uint64, d.Subtype == event.BitField && d.Size == 64:
		result.Schema = uint64Schema
	}
	return result
}

// appendAsSigned writes the signed number that has the same 64 bits as an unsigned one.
func appendAsSigned(dst, text []byte) ([]byte, bool) {
	n, err := strconv.ParseUint(string(text), 10, 64)
	return strconv.AppendInt(dst, int64(n), 10), err == nil
}

// bitFieldForm makes a single bit a boolean. More bits become as many bytes as they fill, the lowest first.
func bitFieldForm(d event.Detail) form {
	if d.Size == 1 {
		return bitsForm(d)
	}
	write := func(dst, text []byte) ([]byte, bool) {
		n, err := strconv.ParseUint(string(text), 10, 64)
		var raw [8]byte
		binary.LittleEndian.PutUint64(raw[:], n)
		return appendBase64(dst, raw[:min((d.Size+7)/8, len(raw))]), err == nil
	}
	return form{Schema: bitsSchema(d.Size), write: write, zero: `""`, placeholder: []byte("0")}
}
