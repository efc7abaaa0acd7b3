package filter

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/charset"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
)

// class says how values are compared.
type class uint8

const (
	// Columns of the class others can only be tested for NULL.
	others class = iota
	integers
	decimals
	years
	floats
	doubles
	dates
	dateTimes
	times
	binaries
	texts
	// addresses are MariaDB's UUID, INET4 and INET6, which have spellings and an order of their own.
	addresses
)

func (c class) needsServer() bool { return c == texts || c == addresses }

var classes = map[column.Type]class{
	column.TinyInt: integers, column.SmallInt: integers, column.MediumInt: integers, column.Int: integers,
	column.BigInt: integers, column.Bit: integers, column.Decimal: decimals, column.Year: years,
	column.Float: floats, column.Double: doubles,
	column.Date: dates, column.DateTime: dateTimes, column.Timestamp: dateTimes, column.Time: times,
	column.Binary: binaries, column.VarBinary: binaries, column.Blob: binaries,
	column.Char: texts, column.VarChar: texts, column.Text: texts, column.Enum: texts, column.Set: texts,
	column.UUID: addresses, column.Inet6: addresses, column.Inet4: addresses,
}

func classOf(c column.Column) class {
	// The server compares a FLOAT(M,D) to within a tolerance, and the binlog does not tell its D.
	if c.HasDeclaredScale() || classes[c.Type] == texts && c.Charset == charset.Binary {
		return others
	}
	return classes[c.Type]
}

// operand is a term that has been bound to a table.
type operand struct {
	term
	class class
	sql   string
	// column and index are set for a column, and constant for a constant that is compared here.
	column   column.Column
	index    int
	constant []byte
	scratch  []byte
}

func (o *operand) isColumn() bool { return o.kind == columnTerm }

// isValue reports whether the operand is a constant other than NULL.
func (o *operand) isValue() bool { return o.kind != columnTerm && o.kind != nullTerm }

func (o *operand) isLabels() bool { return o.column.Type == column.Enum || o.column.Type == column.Set }

func (b binder) operandOf(t term) (*operand, error) {
	if t.kind != columnTerm {
		// The class counts only in a predicate without a column, such as 1 = 1.
		return &operand{term: t, class: decimals}, nil
	}
	index := b.indexOf(t.text)
	if index < 0 {
		return nil, fmt.Errorf("the table has no column %.100q", t.text)
	}
	c := b.columns[index]
	o := &operand{term: t, class: classOf(c), column: c, index: index}
	if t.function != "" && o.class != texts {
		return nil, fmt.Errorf("use %s only on text, which %s is not", t.function, c.Name)
	}
	if t.modulus != 0 && o.class != integers {
		return nil, fmt.Errorf("use %% only on an integer, which %s is not", c.Name)
	}
	name := column.QuoteName(c.Name)
	if o.isLabels() {
		// A look-up in an index would take the text '1' for the first label.
		name = "CONCAT(" + name + ")"
	}
	o.sql = o.applyTo(name)
	return o, nil
}

// applyTo writes the term's function or modulus around some SQL.
func (t term) applyTo(sql string) string {
	switch {
	case t.function != "":
		return t.function + "(" + sql + ")"
	case t.modulus != 0:
		return sql + " % " + strconv.FormatUint(t.modulus, 10)
	default:
		return sql
	}
}

// wantedConstants says what each class can be compared with.
var wantedConstants = map[class]string{
	others:    "NULL, by IS NULL; its type allows no other test",
	years:     "a year of four digits, without quotes",
	dates:     "a date like '2024-03-04'",
	dateTimes: "a time like '2024-03-04 05:06:07', with no zone and no more fractional digits than the column has",
	times:     "a time like '05:06:07', with no more fractional digits than the column has",
	binaries:  "a string or a hexadecimal constant",
	texts:     "a string in quotes",
	addresses: "a string in quotes",
}

// fitTo gives a constant the form in which it is compared with a subject.
func (o *operand) fitTo(subject *operand) error {
	var fits bool
	o.constant = []byte(o.text)
	o.sql = o.text
	switch subject.class {
	case integers, decimals, floats, doubles:
		fits = o.kind == numberTerm
	case years:
		// The server would take 70 for 1970.
		fits = o.kind == numberTerm && fullYear.MatchString(o.text)
	case dates, dateTimes, times:
		fits = o.kind == stringTerm && o.fitTime(subject)
	case binaries:
		fits = o.kind != numberTerm
		o.sql = fmt.Sprintf("_binary X'%x'", o.text)
	case texts, addresses:
		fits = o.kind == stringTerm
		o.sql = fmt.Sprintf("_utf8mb4 X'%x'", o.text)
	}
	if fits {
		return nil
	}
	wanted := cmp.Or(wantedConstants[subject.class], "a number, without quotes")
	return fmt.Errorf("compare %s with %s", cmp.Or(subject.column.Name, "a constant"), wanted)
}

var (
	fullYear         = regexp.MustCompile(`^(0|[12]\d{3})$`)
	dateTimeConstant = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[ T]((?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d)(\.\d{1,6})?)?$`)
	timeConstant     = regexp.MustCompile(`^-?(?:[0-7]?\d\d|8[0-2]\d|83[0-7]):[0-5]\d:[0-5]\d(\.\d{1,6})?$`)
)

// fitTime reports whether the subject's column could hold the constant. The servers round, cut or refuse any other,
// each in its own way.
func (o *operand) fitTime(subject *operand) bool {
	fitsScale := func(fraction string) bool { return len(strings.TrimRight(fraction, "0")) <= 1+subject.column.Scale }
	if subject.class == times {
		parts := timeConstant.FindStringSubmatch(o.text)
		o.sql = "TIME'" + o.text + "'"
		return parts != nil && fitsScale(parts[1])
	}
	parts := dateTimeConstant.FindStringSubmatch(o.text)
	if parts == nil {
		return false
	}
	text, clock := parts[1], parts[2]+parts[3]
	_, err := time.Parse(time.DateOnly, text)
	isValid := err == nil && !strings.HasPrefix(text, "0000") || strings.Trim(text+clock, "0-:.") == ""
	if subject.class == dateTimes {
		text += " " + cmp.Or(clock, "00:00:00")
	}
	o.constant = []byte(text)
	o.sql = "'" + text + "'"
	return isValid && fitsScale(parts[3]) && (subject.class == dateTimes || clock == "")
}
