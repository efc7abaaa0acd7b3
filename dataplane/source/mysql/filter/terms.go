package filter

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/statement"
)

// exactNumber matches what the server reads as an integer or a DECIMAL of no more digits than a column can have.
var exactNumber = regexp.MustCompile(`^(\d{0,35}(\.\d{0,30})?|\d{1,65})$`)

// notNames lists the words that the server never takes for a column where a term is expected.
var notNames = strings.Fields(`AND OR XOR NOT IS IN BETWEEN LIKE MOD DIV CASE EXISTS SELECT INTERVAL BINARY DEFAULT
	CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER CURRENT_ROLE LOCALTIME LOCALTIMESTAMP
	UTC_DATE UTC_TIME UTC_TIMESTAMP`)

// startsParenthesizedTerm reports whether (column % n) comes next, which is often written so for clarity.
func (p *parser) startsParenthesizedTerm() bool {
	return p.peek(0).Is("(") && (p.peek(2).Is("%") || p.peek(2).Is("MOD")) && p.peek(4).Is(")")
}

func (p *parser) term() term {
	if p.startsParenthesizedTerm() {
		p.next()
		inner := p.column()
		inner.modulus = p.modulus()
		p.expect(")")
		return inner
	}
	first := p.peek(0)
	if (first.Is("LOWER") || first.Is("UPPER")) && p.peek(1).Is("(") {
		p.next()
		p.next()
		inner := p.column()
		inner.function = strings.ToUpper(first.Text)
		p.expect(")")
		return inner
	}
	if !p.startsColumn() {
		return p.constant()
	}
	t := p.column()
	t.modulus = p.modulus()
	return t
}

func (p *parser) startsColumn() bool {
	first, second := p.peek(0), p.peek(1)
	isConstant := first.Is("NULL") || first.Is("TRUE") || first.Is("FALSE") || isHexWord(first)
	// What follows the name of a function, a type or a table cannot follow that of a column.
	namesOtherThing := second.Is("(") || second.Is(".") || second.Kind == statement.String
	return first.IsName() && !isConstant && !namesOtherThing && !slices.ContainsFunc(notNames, first.Is)
}

func (p *parser) column() term {
	if !p.startsColumn() {
		p.unexpected()
	}
	name := p.next().Text
	p.filter.noteColumn(name)
	return term{kind: columnTerm, text: name}
}

// modulus reads % n, and returns 0 if that does not come next.
func (p *parser) modulus() uint64 {
	if !p.accept("%", "MOD") {
		return 0
	}
	token := p.next()
	modulus, err := strconv.ParseUint(token.Text, 10, 63)
	if token.Kind != statement.Number || err != nil || modulus == 0 {
		p.fail("follow %% by a whole number of at least 1")
	}
	return modulus
}

func (p *parser) constant() term {
	first, second := p.peek(0), p.peek(1)
	switch {
	case p.accept("NULL"):
		return term{kind: nullTerm}
	case p.accept("TRUE"):
		return term{kind: numberTerm, text: "1"}
	case p.accept("FALSE"):
		return term{kind: numberTerm, text: "0"}
	case first.Kind == statement.String:
		return term{kind: stringTerm, text: p.next().Text}
	case isHexWord(first):
		return p.hexadecimal(strings.TrimPrefix(p.next().Text, "0x"))
	case first.Is("X") && second.Kind == statement.String && first.End == second.Start:
		p.next()
		return p.hexadecimal(p.next().Text)
	case p.accept("-"):
		return term{kind: numberTerm, text: "-" + p.digits()}
	default:
		return term{kind: numberTerm, text: p.digits()}
	}
}

func (p *parser) digits() string {
	if p.peek(0).Kind != statement.Number {
		p.unexpected()
	}
	digits := p.next().Text
	if !exactNumber.MatchString(digits) {
		p.fail("write %.40s without an exponent, and with no more digits than a DECIMAL(65,30) has", digits)
	}
	return digits
}

func isHexWord(token statement.Token) bool {
	digits, hasPrefix := strings.CutPrefix(token.Text, "0x")
	return token.Kind == statement.Word && hasPrefix && digits != ""
}

func (p *parser) hexadecimal(digits string) term {
	content, err := hex.DecodeString(digits)
	if err != nil {
		p.fail("write the hexadecimal constant %.40q with two digits for each byte", digits)
	}
	return term{kind: bytesTerm, text: string(content)}
}
