package sources

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/integration/harness"
)

// mysqlType is a column type, with a source of its values.
type mysqlType struct {
	declaration string
	// next returns an SQL expression and the text of its value.
	next func() (sql, text string)
	// check replaces the comparison of texts, unless it is nil.
	check func(got, want string) bool
	// isUnordered says that the type cannot be a whole column of a key.
	isUnordered bool
}

// asServerPrints stands for the text of a value that only the server can tell.
const asServerPrints = "<as the server prints it>"

// valueMaker makes random types and values.
type valueMaker struct{ *rand.Rand }

func oneOf[T any](m valueMaker, choices ...T) T { return choices[m.IntN(len(choices))] }

func (m valueMaker) types(flavor harness.MySQLFlavor) []mysqlType {
	types := []mysqlType{
		m.integer("TINYINT(1)", 8, false), m.integer("INT(9) ZEROFILL", 32, true),
		m.decimal(65, 30, ""), m.decimal(65, 0, ""), m.decimal(9, 9, ""), m.decimal(1, 0, ""), m.decimal(12, 2, "ZEROFILL"),
		m.float("FLOAT", 32), m.float("DOUBLE", 64), m.bit(1), m.bit(8), m.bit(64), m.bit(1 + m.IntN(63)),
		m.fixed("FLOAT(7,2)", "1.25", "1.25", "12345.67", "12345.67"),
		m.fixed("DOUBLE(9,3) ZEROFILL", "1.5", "1.5", "0", "0"),
		m.fixed("YEAR", "0", "0", "1901", "1901", "2000", "2000", "2155", "2155"),
		{declaration: "DATE", next: func() (string, string) { return quotedAndBare(m.date()) }},
		m.labelled("ENUM", "utf8mb4", "z", "it's", "a,b", `back\slash`, "😀", "é", "line\nbreak", "'", "1", " x", "tab\t."),
		m.labelled("ENUM", "latin1", "é", "€", ""), m.labelled("ENUM", "ucs2", "b", "é"),
		m.labelled("ENUM", "binary", "b", "a"), m.labelled("ENUM", "ascii", numbered(300)...),
		m.labelled("SET", "utf8mb4", "z", "it's", "😀", "a"), m.labelled("SET", "latin1", "é", "€"),
		m.labelled("SET", "utf16", "b", "é"), m.labelled("SET", "ascii", numbered(64)...),
		m.labelled("SET", "ascii", numbered(20)...), m.labelled("SET", "ascii", numbered(53)...),
		m.bytes("BINARY(1)", 1), m.bytes("BINARY(16)", 16), m.bytes("BINARY(255)", 255),
		m.bytes("VARBINARY(255)", 255), m.bytes("VARBINARY(256)", 256),
		m.bytes("TINYBLOB", 255), m.bytes("BLOB", 300), m.bytes("MEDIUMBLOB", 70000), m.bytes("LONGBLOB", 300),
		m.spatial("POINT", "POINT(1 2.5)"), m.spatial("LINESTRING", "LINESTRING(0 0,1 1)"),
		m.spatial("GEOMETRY", "POLYGON((0 0,0 1,1 1,0 0))"), m.spatial("MULTIPOINT", "MULTIPOINT(0 0,1 1)"),
		m.spatial("GEOMETRYCOLLECTION", "GEOMETRYCOLLECTION(POINT(1 1))"),
	}
	for i, name := range []string{"TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT"} {
		bits := []uint{8, 16, 24, 32, 64}[i]
		types = append(types, m.integer(name, bits, false), m.integer(name+" UNSIGNED", bits, true))
	}
	for digits := range 7 {
		precision := 1 + m.IntN(65)
		types = append(types, m.time(digits), m.dateTime(digits), m.timestamp(digits),
			m.decimal(precision, m.IntN(min(precision, 30)+1), ""))
	}
	for _, set := range [][2]string{
		{"utf8mb4", "é€😀"},
		{"utf8mb3", "é€"},
		{"latin1", "é€\u0081"},
		{"ascii", "~"},
		{"ucs2", "é€\u2000"},
		{"utf16", "é😀"},
		{"utf16le", "é😀\u2000"},
		{"utf32", "é😀"},
		{"cp1251", "яЖ"},
		{"gbk", "中文"},
		{"cp932", "表ｱ"},
	} {
		for _, name := range []string{
			oneOf(m, "CHAR(40)", "CHAR(100)", "CHAR(255)"), oneOf(m, "VARCHAR(40)", "VARCHAR(300)"),
			oneOf(m, "TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT"),
		} {
			types = append(types, m.text(name, set[0], set[1]))
		}
	}
	types = append(types, m.text("CHAR(255)", "utf8mb4", "😀"), m.text("VARCHAR(40)", "utf8mb4 COLLATE utf8mb4_bin", "é"))
	return append(types, m.typesOnlyOf(flavor)...)
}

func (m valueMaker) typesOnlyOf(flavor harness.MySQLFlavor) []mysqlType {
	document := func() (string, string) { return m.json(3), asServerPrints }
	switch flavor {
	case harness.MariaDB:
		asWritten := func() (string, string) { return quotedAndBare(`{"b":1.50, "a":[]}`) }
		return []mysqlType{
			{declaration: "JSON", next: asWritten, isUnordered: true},
			{declaration: "UUID", next: m.uuid},
			{declaration: "INET6", next: m.inet6},
			m.fixed("INET4", "'0.0.0.0'", "0.0.0.0", "'10.2.0.0'", "10.2.0.0", "'255.255.255.32'", "255.255.255.32"),
			m.compressed("TEXT", " CHARACTER SET latin1"), m.compressed("VARCHAR(255)", " CHARACTER SET latin1"),
			m.compressed("VARCHAR(600)", ""), m.compressed("LONGBLOB", ""), m.compressed("VARBINARY(254)", ""),
		}
	case harness.MySQL9:
		vector := m.fixed("VECTOR(3)", "TO_VECTOR('[1,-2.5,0.1]')", "[1,-2.5,0.1]", "TO_VECTOR('[3e38]')", "[3e38]")
		vector.isUnordered = true
		return []mysqlType{vector, {declaration: "JSON", next: document, isUnordered: true}}
	default:
		return []mysqlType{{declaration: "JSON", next: document, isUnordered: true}}
	}
}

var escapeInSQL = strings.NewReplacer(`'`, `''`, `\`, `\\`, "\x00", `\0`)

func quoteInSQL(text string) string { return "'" + escapeInSQL.Replace(text) + "'" }

func quotedAndBare(text string) (quoted, bare string) { return quoteInSQL(text), text }

// fixed takes pairs of an expression and its text.
func (m valueMaker) fixed(declaration string, pairs ...string) mysqlType {
	return mysqlType{declaration: declaration, next: func() (string, string) {
		i := 2 * m.IntN(len(pairs)/2)
		return pairs[i], pairs[i+1]
	}}
}

// bits returns a number of up to that many bits, and often one at the edge of a range.
func (m valueMaker) bits(count uint) uint64 {
	all := uint64(1)<<count - 1
	return oneOf(m, 0, all, all>>1, all>>1+1, m.Uint64()&all, m.Uint64()&all, m.Uint64()&all>>m.UintN(count))
}

func (m valueMaker) integer(declaration string, bits uint, unsigned bool) mysqlType {
	return mysqlType{declaration: declaration, next: func() (string, string) {
		n := new(big.Int).SetUint64(m.bits(bits))
		if !unsigned {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), bits-1))
		}
		return n.String(), n.String()
	}}
}

func (m valueMaker) bit(bits int) mysqlType {
	return m.integer(fmt.Sprintf("BIT(%d)", bits), uint(bits), true)
}

// from returns a text of that many characters of an alphabet.
func (m valueMaker) from(alphabet string, length int) string {
	runes := []rune(alphabet)
	var text strings.Builder
	for range length {
		text.WriteRune(oneOf(m, runes...))
	}
	return text.String()
}

func (m valueMaker) digits(count int) string {
	return m.from(oneOf(m, "0123456789", "0123456789", "0000000001", "9", "0"), count)
}

func (m valueMaker) decimal(precision, scale int, attribute string) mysqlType {
	declaration := fmt.Sprintf("DECIMAL(%d,%d) %s", precision, scale, attribute)
	return mysqlType{declaration: declaration, next: func() (string, string) {
		sign := ""
		if attribute == "" {
			sign = oneOf(m, "", "-")
		}
		n, _ := new(big.Rat).SetString(sign + "0" + m.digits(precision-scale) + "." + m.digits(scale))
		return n.FloatString(scale), n.FloatString(scale)
	}}
}

func (m valueMaker) double() float64 {
	anyBits := math.Float64frombits(m.Uint64() &^ (1 << (52 + m.UintN(11))))
	return oneOf(m, anyBits, m.NormFloat64()*math.Pow10(m.IntN(40)-20), math.Pow10(m.IntN(40)-20), float64(m.Int32()), 0)
}

func (m valueMaker) float(declaration string, bits int) mysqlType {
	next := func() (string, string) {
		n := m.double()
		if bits == 32 {
			n = float64(float32(max(min(n, math.MaxFloat32), -math.MaxFloat32)))
		}
		text := strconv.FormatFloat(n, 'e', -1, 64)
		return text, text
	}
	isSameNumber := func(got, want string) bool {
		a, err := strconv.ParseFloat(got, bits)
		b, _ := strconv.ParseFloat(want, bits)
		return got == want || err == nil && a == b
	}
	return mysqlType{declaration: declaration, next: next, check: isSameNumber}
}

func (m valueMaker) date() string {
	random := fmt.Sprintf("%04d-%02d-%02d", m.IntN(10000), m.IntN(13), m.IntN(29))
	return oneOf(m, random, random, random, "0000-00-00", "9999-12-31", "1000-01-01")
}

func (m valueMaker) fraction(digits int) string {
	return strings.TrimSuffix("."+strings.TrimRight(m.digits(digits), "0"), ".")
}

func (m valueMaker) clock(hours, digits int) string {
	return fmt.Sprintf("%02d:%02d:%02d%s", m.IntN(hours), m.IntN(60), m.IntN(60), m.fraction(digits))
}

func (m valueMaker) time(digits int) mysqlType {
	return mysqlType{declaration: fmt.Sprintf("TIME(%d)", digits), next: func() (string, string) {
		text := oneOf(m, m.clock(838, digits), m.clock(24, digits), "838:59:59", "00:00:00"+m.fraction(digits))
		if text != "00:00:00" {
			text = oneOf(m, "", "-") + text
		}
		return quotedAndBare(text)
	}}
}

func (m valueMaker) dateTime(digits int) mysqlType {
	return mysqlType{declaration: fmt.Sprintf("DATETIME(%d)", digits), next: func() (string, string) {
		return quotedAndBare(m.date() + "T" + oneOf(m, m.clock(24, digits), m.clock(24, digits), "00:00:00"))
	}}
}

func (m valueMaker) timestamp(digits int) mysqlType {
	return mysqlType{declaration: fmt.Sprintf("TIMESTAMP(%d)", digits), next: func() (string, string) {
		text := "0000-00-00T00:00:00"
		if seconds := m.bits(31); seconds > 0 {
			text = time.Unix(int64(seconds), 0).UTC().Format("2006-01-02T15:04:05") + m.fraction(digits)
		}
		return quoteInSQL(text), text + "Z"
	}}
}

func (m valueMaker) text(name, charset, letters string) mysqlType {
	next := func() (string, string) {
		text := m.from(oneOf(m, "aAbZ  '\"\\\n\x00?"+letters, "abc "), m.IntN(41))
		if strings.HasPrefix(name, "CHAR") {
			return quoteInSQL(text), strings.TrimRight(text, " ")
		}
		return quotedAndBare(text)
	}
	declaration := name + " CHARACTER SET " + charset
	return mysqlType{declaration: declaration, next: next, isUnordered: strings.HasSuffix(name, "TEXT")}
}

func (m valueMaker) bytes(declaration string, length int) mysqlType {
	next := func() (string, string) {
		value := make([]byte, oneOf(m, 0, length, m.IntN(length), m.IntN(min(length, 9))))
		for i := range value {
			value[i] = oneOf(m, 0, ' ', 0xff, byte(m.Uint32()))
		}
		sql := fmt.Sprintf("X'%x'", value)
		if strings.HasPrefix(declaration, "BINARY") {
			value = append(value, make([]byte, length-len(value))...)
		}
		return sql, string(value)
	}
	return mysqlType{declaration: declaration, next: next, isUnordered: strings.HasSuffix(declaration, "BLOB")}
}

func (m valueMaker) compressed(name, charset string) mysqlType {
	return mysqlType{declaration: name + " COMPRESSED" + charset, isUnordered: true, next: func() (string, string) {
		return quotedAndBare(m.from("ab", oneOf(m, 0, 5, 254, m.IntN(254))))
	}}
}

func numbered(count int) (labels []string) {
	for i := range count {
		labels = append(labels, fmt.Sprint("n", count-i))
	}
	return labels
}

// labelled makes an ENUM or a SET, whose values it gives by number.
func (m valueMaker) labelled(name, charset string, labels ...string) mysqlType {
	var quoted []string
	for _, label := range labels {
		quoted = append(quoted, quoteInSQL(label))
	}
	next := func() (string, string) {
		if name == "ENUM" {
			i := m.IntN(len(labels) + 1)
			return strconv.Itoa(i), append([]string{""}, labels...)[i]
		}
		bits := m.bits(uint(len(labels)))
		var chosen []string
		for i, label := range labels {
			if bits>>i&1 == 1 {
				chosen = append(chosen, label)
			}
		}
		return quotedAndBare(strings.Join(chosen, ","))
	}
	declaration := fmt.Sprintf("%s(%s) CHARACTER SET %s", name, strings.Join(quoted, ","), charset)
	return mysqlType{declaration: declaration, next: next}
}

func (m valueMaker) spatial(declaration, shape string) mysqlType {
	return mysqlType{declaration: declaration, isUnordered: true, next: func() (string, string) {
		return fmt.Sprintf("ST_GeomFromText('%s', %d)", shape, oneOf(m, 0, 4326)), asServerPrints
	}}
}

func (m valueMaker) uuid() (sql, text string) {
	hex := func(length int) string { return m.from(oneOf(m, "0123456789abcdef", "0", "20"), length) }
	version, variant := m.from("1467", 1), m.from("089a", 1)
	return quotedAndBare(hex(8) + "-" + hex(4) + "-" + version + hex(3) + "-" + variant + hex(3) + "-" + hex(12))
}

func (m valueMaker) inet6() (sql, text string) {
	address := make([]byte, 16)
	for i := oneOf(m, 0, 0, 5, 6); i < 8; i++ {
		binary.BigEndian.PutUint16(address[2*i:], oneOf(m, 0, 0, 0xffff, uint16(m.bits(16))))
	}
	return fmt.Sprintf("X'%x'", address), asServerPrints
}

// jsonKeys has keys whose order, or whose place in a path, is easy to get wrong.
var jsonKeys = []string{"a", "b", "ab", "", "é", "a b", `q"`, `\`, "\n", "\x1f", "😀", "[", "a.b", "zz", "1"}

// json returns an expression of the type JSON.
func (m valueMaker) json(depth int) string {
	if depth == 0 || m.IntN(4) == 0 {
		return "JSON_EXTRACT(JSON_ARRAY(" + m.jsonScalar() + "), '$[0]')"
	}
	function := oneOf(m, "JSON_ARRAY", "JSON_OBJECT")
	var arguments []string
	for range m.IntN(6) {
		if function == "JSON_OBJECT" {
			arguments = append(arguments, quoteInSQL(oneOf(m, jsonKeys...)))
		}
		arguments = append(arguments, m.json(depth-1))
	}
	return function + "(" + strings.Join(arguments, ", ") + ")"
}

func (m valueMaker) jsonScalar() string {
	if m.IntN(100) == 0 { // This makes the containers around it large ones.
		return "REPEAT('x', 70000)"
	}
	valueOf := func(t mysqlType) string {
		sql, _ := t.next()
		return sql
	}
	return oneOf(m,
		oneOf(m, "NULL", "TRUE", "FALSE", "-0e0"),
		valueOf(m.integer("", oneOf[uint](m, 16, 32, 64), false)),
		"CAST("+valueOf(m.integer("", oneOf[uint](m, 16, 32, 64), true))+" AS UNSIGNED)",
		valueOf(m.float("", 64)),
		valueOf(m.decimal(oneOf(m, 12, 40), m.IntN(13), "")),
		quoteInSQL(m.from("ab, \"\\/<[]{}\x00\x1f\x7f\b\f\n\r\té😀\u2028", m.IntN(200))),
		oneOf(m, "DATE'2024-01-02'", "TIME'-838:59:58.5'", "TIME'01:02:03'", "TIMESTAMP'2024-01-02 03:04:05.06'"),
		oneOf(m, valueOf(m.bytes("", 200)), "b'101'", "CAST(REPEAT('x', 57) AS BINARY)"),
	)
}
