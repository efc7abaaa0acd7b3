package rows

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"math"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/charset"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// The types of value in MySQL's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15
)

var jsonLiterals = [...]string{"null", "true", "false"}

// maxJSONDepth is a little more than the 100 levels that MySQL allows.
const maxJSONDepth = 128

// jsonPrinter writes binary JSON as the text that MySQL prints for it.
type jsonPrinter struct {
	out []byte
	// limit bounds out. Values are found by their offsets, so a forged document could use one many times over.
	limit  int
	failed bool
}

// appendJSON appends the text of a document. It gives up once the text has passed maxValueBytes.
func appendJSON(dst, document []byte) (_ []byte, isValid bool) {
	if len(document) == 0 { // A NOT NULL column holds this if it was never given a value.
		return append(dst, "null"...), true
	}
	const mostGrowth = 8 // A byte takes six when it is escaped, and nothing else grows as much.
	p := jsonPrinter{out: dst, limit: len(dst) + min(mostGrowth*len(document), maxValueBytes)}
	p.value(document[0], document[1:], 0)
	return p.out, !p.failed
}

func (d *Decoder) readJSON(v *event.Value, document []byte) {
	extended, isValid := appendJSON(d.scratch, document)
	d.setJSON(v, d.scratch.Keep(extended), isValid)
}

func (d *Decoder) setJSON(v *event.Value, text []byte, isValid bool) {
	if len(text) > maxValueBytes {
		*v = tooLarge
		return
	}
	d.in.require(isValid)
	d.scratch.SetText(v, text, charset.UTF8MB4)
}

// value prints the value with which data begins.
func (p *jsonPrinter) value(valueType byte, data []byte, depth int) {
	in := cursor{rest: data}
	switch valueType {
	case jsonSmallObject, jsonLargeObject, jsonSmallArray, jsonLargeArray:
		p.container(valueType, &in, depth)
	case jsonLiteral:
		literal := in.littleEndian(1)
		in.require(literal < uint64(len(jsonLiterals)))
		if !in.failed {
			p.out = append(p.out, jsonLiterals[literal]...)
		}
	case jsonInt16, jsonUint16, jsonInt32, jsonUint32, jsonInt64, jsonUint64:
		size := 2 << ((valueType - jsonInt16) / 2)
		isUnsigned := (valueType-jsonInt16)%2 == 1
		p.out = appendInteger(p.out, in.littleEndian(size), size, isUnsigned)
	case jsonDouble:
		start := len(p.out)
		p.out = column.AppendFloat(p.out, math.Float64frombits(in.littleEndian(8)), 64)
		if !bytes.ContainsAny(p.out[start:], ".e") {
			p.out = append(p.out, ".0"...)
		}
	case jsonString:
		p.out = appendJSONString(p.out, readVarBytes(&in))
	case jsonOpaque:
		code := byte(in.littleEndian(1))
		content := cursor{rest: readVarBytes(&in)}
		p.out = appendOpaque(p.out, code, &content)
		in.require(!content.failed)
	default:
		in.fail()
	}
	p.failed = p.failed || in.failed || len(p.out) > p.limit
}

// container prints an object or an array. It has a count and a size, then an entry for each key, then an entry for
// each value, and then the keys and values to which those point.
func (p *jsonPrinter) container(valueType byte, in *cursor, depth int) {
	const keyLengthBytes = 2
	isObject := valueType == jsonSmallObject || valueType == jsonLargeObject
	offsetBytes, brackets := 2, "[]"
	if valueType == jsonLargeObject || valueType == jsonLargeArray {
		offsetBytes = 4
	}
	whole := in.rest
	count := int(in.littleEndian(offsetBytes))
	in.littleEndian(offsetBytes)
	in.require(depth < maxJSONDepth)
	var keys cursor
	if isObject {
		brackets = "{}"
		keys.rest = in.take(count * (offsetBytes + keyLengthBytes))
	}
	p.out = append(p.out, brackets[0])
	for i := 0; i < count && !in.failed && !p.failed; i++ {
		if i > 0 {
			p.out = append(p.out, ", "...)
		}
		if isObject {
			key := cursor{rest: whole}
			key.take(int(keys.littleEndian(offsetBytes)))
			p.out = appendJSONString(p.out, key.take(int(keys.littleEndian(keyLengthBytes))))
			p.out = append(p.out, ": "...)
			in.require(!key.failed)
		}
		memberType := byte(in.littleEndian(1))
		if isInline(memberType, offsetBytes) {
			p.value(memberType, in.take(offsetBytes), depth+1)
		} else {
			member := cursor{rest: whole}
			member.take(int(in.littleEndian(offsetBytes)))
			p.value(memberType, member.rest, depth+1)
		}
	}
	p.out = append(p.out, brackets[1])
}

// isInline reports whether a value is so short that its entry holds it in place of an offset.
func isInline(valueType byte, offsetBytes int) bool {
	return jsonLiteral <= valueType && valueType <= jsonUint16 ||
		offsetBytes == 4 && (valueType == jsonInt32 || valueType == jsonUint32)
}

// readVarBytes reads bytes that follow their length, which has seven bits to a byte.
func readVarBytes(in *cursor) []byte {
	length, size := binary.Uvarint(in.rest)
	in.require(size > 0)
	in.take(size)
	return in.take(int(length))
}

// appendJSONString escapes as Java does, except that MySQL's hex digits are in lower case.
func appendJSONString(dst, text []byte) []byte {
	start := len(dst)
	dst = jsontext.AppendString(dst, text)
	if len(dst)-start == len(text)+len(`""`) {
		return dst
	}
	for i := start; i < len(dst); i++ {
		if dst[i] != '\\' {
			continue
		}
		i++
		if dst[i] == 'u' {
			dst[i+len("001F")] |= 'a' - 'A' // Only the last digit can be a letter, and a numeral has this bit already.
		}
	}
	return dst
}

// appendOpaque prints a value of an SQL type that JSON lacks.
func appendOpaque(dst []byte, code byte, in *cursor) []byte {
	switch code {
	case codeDecimal:
		precision := int(in.littleEndian(1))
		scale := int(in.littleEndian(1))
		if precision == 0 || scale > precision {
			in.fail()
			return dst
		}
		return appendDecimal(dst, in, precision, scale)
	case codeDate, codeOldTime, codeOldDateTime, codeOldTimestamp:
		dst = appendOpaqueTime(append(dst, '"'), code, int64(in.littleEndian(8)))
		return append(dst, '"')
	}
	const bytesPerLine = 57
	dst = append(dst, `"base64:type`...)
	dst = appendInteger(dst, uint64(code), 1, true)
	dst = append(dst, ':')
	for len(in.rest) > bytesPerLine {
		dst = append(base64.StdEncoding.AppendEncode(dst, in.take(bytesPerLine)), `\n`...)
	}
	return append(base64.StdEncoding.AppendEncode(dst, in.rest), '"')
}

func appendOpaqueTime(dst []byte, code byte, packed int64) []byte {
	if packed < 0 {
		dst = append(dst, '-')
		packed = -packed
	}
	whole := uint64(packed) >> microsecondBits
	switch code {
	case codeDate:
		return appendPackedDay(dst, whole)
	case codeOldTime:
		dst = appendPackedClock(dst, whole)
	default:
		dst = append(appendPackedDay(dst, whole), ' ')
		dst = appendPackedClock(dst, lowBits(whole, clockBits))
	}
	return appendDigits(append(dst, '.'), lowBits(uint64(packed), microsecondBits), 6)
}
