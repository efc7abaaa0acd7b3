package statement

import (
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
)

// cursor is the tokens that are yet to be read.
type cursor []Token

func (c cursor) peek() Token {
	if len(c) == 0 {
		return Token{}
	}
	return c[0]
}

func (c *cursor) next() Token {
	token := c.peek()
	if len(*c) > 0 {
		*c = (*c)[1:]
	}
	return token
}

func (c cursor) startsWith(words ...string) bool {
	return len(c) >= len(words) && slices.EqualFunc(c[:len(words)], words, Token.Is)
}

func (c cursor) startsWithAny(words ...string) bool { return slices.ContainsFunc(words, c.peek().Is) }

// accept reads some keywords if they all come next, and reports whether they do.
func (c *cursor) accept(words ...string) bool {
	if !c.startsWith(words...) {
		return false
	}
	*c = (*c)[len(words):]
	return true
}

// acceptAny reads one of some keywords.
func (c *cursor) acceptAny(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return c.accept(word) })
}

// seek reads up to and including the first place that has some keywords. If there is none, it reads nothing.
func (c *cursor) seek(words ...string) bool {
	for rest := *c; len(rest) > 0; rest.next() {
		if rest.accept(words...) {
			*c = rest
			return true
		}
	}
	return false
}

func (c cursor) has(words ...string) bool { return c.seek(words...) }

// tableName reads a name, which is in a database unless it names its own.
func (c *cursor) tableName(database string) connectors.TableName {
	first := c.next().Text
	if c.accept(".") {
		return connectors.TableName{Schema: first, Name: c.next().Text}
	}
	return connectors.TableName{Schema: database, Name: first}
}

// split divides the tokens at the commas that are outside parentheses.
func (c cursor) split() []cursor {
	var parts []cursor
	depth, start := 0, 0
	for i, token := range c {
		depth += nesting(token)
		if depth == 0 && token.Is(",") {
			parts = append(parts, c[start:i])
			start = i + 1
		}
	}
	return append(parts, c[start:])
}

// group reads up to the end of the next pair of parentheses, and returns what they hold.
func (c *cursor) group() cursor {
	if !c.seek("(") {
		return nil
	}
	inside, depth := *c, 1
	for i, token := range inside {
		depth += nesting(token)
		if depth == 0 {
			*c = inside[i+1:]
			return inside[:i]
		}
	}
	*c = nil
	return inside
}

// outsideParentheses returns the tokens without all that parentheses hold.
func (c cursor) outsideParentheses() cursor {
	var outside cursor
	for len(c) > 0 {
		outside = append(outside, c.peek())
		if c.startsWith("(") {
			c.group()
		} else {
			c.next()
		}
	}
	return outside
}

func nesting(token Token) int {
	switch {
	case token.Is("("):
		return 1
	case token.Is(")"):
		return -1
	default:
		return 0
	}
}
