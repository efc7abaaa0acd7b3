package filter

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/headgate-cdc/headgate/dataplane/source/mysql/statement"
)

const (
	maxBytes = 64 << 10
	// maxDepth bounds the nesting of parentheses and NOT, and with it all recursion over the tree.
	maxDepth = 32
)

const allowed = "A filter may have columns, constants, = <> != < <= > >= <=>, [NOT] IN, [NOT] BETWEEN, [NOT] LIKE, " +
	"IS [NOT] NULL, TRUE or FALSE, LOWER(column), UPPER(column), column % integer, AND, OR, NOT and parentheses. " +
	"For anything else, add a generated column to the table and filter by that"

// Parse reads a condition as a session with an empty sql_mode would. The error is for the tenant.
func Parse(where string) (*Filter, error) {
	if len(where) > maxBytes || !utf8.ValidString(where) {
		return nil, fmt.Errorf("write the condition in at most %d bytes of UTF-8", maxBytes)
	}
	tokens, err := statement.Tokenize(where, statement.Mode{})
	if err != nil {
		return nil, err
	}
	if hasComment(where, tokens) {
		return nil, errors.New("remove the comments from the condition")
	}
	p := &parser{where: where, tokens: tokens, filter: &Filter{}}
	p.filter.root = p.disjunction()
	if len(p.tokens) > 0 {
		p.unexpected()
	}
	if p.err != nil {
		return nil, p.err
	}
	return p.filter, nil
}

// hasComment reports whether there is anything but space between the tokens. What a conditional comment means depends
// on the server's version.
func hasComment(where string, tokens []statement.Token) bool {
	end := 0
	for _, token := range tokens {
		if strings.TrimSpace(where[end:token.Start]) != "" {
			return true
		}
		end = token.End
	}
	return strings.TrimSpace(where[end:]) != ""
}

// parser descends by MySQL's order of precedence. At its first error it drops the remaining tokens, so every loop ends
// and the callers need not check.
type parser struct {
	where  string
	tokens []statement.Token
	depth  int
	filter *Filter
	err    error
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.tokens = nil
}

func (p *parser) unexpected() {
	if len(p.tokens) == 0 {
		p.fail("the condition ends too early. %s", allowed)
		return
	}
	p.fail("the condition is not supported from %.40q on. %s", p.where[p.tokens[0].Start:], allowed)
}

// peek returns a coming token, or one of the kind End.
func (p *parser) peek(ahead int) statement.Token {
	if ahead >= len(p.tokens) {
		return statement.Token{}
	}
	return p.tokens[ahead]
}

func (p *parser) next() statement.Token {
	token := p.peek(0)
	if len(p.tokens) > 0 {
		p.tokens = p.tokens[1:]
	}
	return token
}

// accept reads the next token if it is one of some keywords or symbols.
func (p *parser) accept(texts ...string) bool {
	found := slices.ContainsFunc(texts, p.peek(0).Is)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.unexpected()
	}
}

func (p *parser) disjunction() *expression { return p.series(or, p.conjunction) }

func (p *parser) conjunction() *expression { return p.series(and, p.negation) }

func (p *parser) series(op operator, operand func() *expression) *expression {
	operands := []*expression{operand()}
	for p.accept(string(op)) {
		operands = append(operands, operand())
	}
	if len(operands) == 1 {
		return operands[0]
	}
	return logical(op, operands...)
}

func (p *parser) nested(parse func() *expression) *expression {
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > maxDepth {
		p.fail("nest parentheses and NOT at most %d deep", maxDepth)
	}
	return parse()
}

func (p *parser) negation() *expression {
	if p.accept("NOT") {
		return logical(not, p.nested(p.negation))
	}
	tested := p.test()
	if !p.accept("IS") {
		return tested
	}
	negated := p.accept("NOT")
	if p.accept("FALSE") {
		return negate(logical(isFalse, tested), negated)
	}
	p.expect("TRUE")
	return negate(logical(isTrue, tested), negated)
}

func negate(e *expression, negated bool) *expression {
	if negated {
		return logical(not, e)
	}
	return e
}

var comparisons = map[string]operator{
	"=": equal, "<>": notEqual, "!=": notEqual, "<": less, "<=": lessOrEqual, ">": greater, ">=": greaterOrEqual,
	"<=>": nullSafeEqual,
}

// test reads a predicate, or a condition in parentheses.
func (p *parser) test() *expression {
	if !p.startsParenthesizedTerm() && p.accept("(") {
		inner := p.nested(p.disjunction)
		p.expect(")")
		return inner
	}
	left := p.term()
	if op, found := comparisons[p.peek(0).Text]; found && p.peek(0).Kind == statement.Symbol {
		p.next()
		return predicate(op, left, p.term())
	}
	if p.peek(0).Is("IS") && (p.peek(1).Is("NULL") || p.peek(1).Is("NOT") && p.peek(2).Is("NULL")) {
		p.next()
		negated := p.accept("NOT")
		p.next()
		// IS NULL itself would also match the zero date of a NOT NULL column, but only in some places of a WHERE.
		return negate(predicate(nullSafeEqual, left, term{kind: nullTerm}), negated)
	}
	negated := p.accept("NOT")
	if e := p.keywordTest(left); e != nil {
		return negate(e, negated)
	}
	if negated {
		p.unexpected()
	}
	return predicate(notEqual, left, term{kind: numberTerm, text: "0"})
}

// keywordTest reads the rest of IN, BETWEEN or LIKE. It returns nil if none of them comes next.
func (p *parser) keywordTest(left term) *expression {
	switch {
	case p.accept("IN"):
		p.expect("(")
		terms := []term{left, p.constant()}
		for p.accept(",") {
			terms = append(terms, p.constant())
		}
		p.expect(")")
		return predicate(in, terms...)
	case p.accept("BETWEEN"):
		lower := predicate(greaterOrEqual, left, p.term())
		p.expect("AND")
		upper := predicate(lessOrEqual, left, p.term())
		lower.isOfBetween, upper.isOfBetween = true, true
		return logical(and, lower, upper)
	case p.accept("LIKE"):
		return predicate(like, left, p.constant())
	default:
		return nil
	}
}
