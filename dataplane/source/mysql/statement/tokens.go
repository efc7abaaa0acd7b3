// Package statement reads as much of MySQL's SQL as the adapter needs: which tables a logged statement concerns,
// what an ALTER TABLE does to columns and rows, and the keys in a table's definition. It does no I/O.
//
// It is no full parser, and needs none. Whatever it does not understand is reported as such, and the tables are then
// compared with their topics.
package statement

import (
	"errors"
	"regexp"
	"strings"
)

// TokenKind is the lexical class of a token.
type TokenKind int

// The kinds of token. End follows the last one.
const (
	End TokenKind = iota
	// Word is a keyword, or a name without quotes.
	Word
	QuotedName
	String
	// Number has no sign.
	Number
	// Symbol is one character of punctuation, or an operator such as <=.
	Symbol
)

// Token is one token of a statement.
type Token struct {
	Kind TokenKind
	// Text is without quotes and escapes.
	Text string
	// Start and End are its place in the statement, in bytes.
	Start, End int
}

// Is reports whether the token is a given symbol, or a given keyword in any case.
func (t Token) Is(text string) bool {
	return (t.Kind == Word || t.Kind == Symbol) && strings.EqualFold(t.Text, text)
}

// IsName reports whether the token can be the name of a table or a column.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == QuotedName }

// Mode has the parts of sql_mode that change how a statement is split into tokens.
type Mode struct {
	ANSIQuotes, NoBackslashEscapes bool
}

// ErrUnclosed says that a quote or a comment has no end.
var ErrUnclosed = errors.New("a quote or a comment is not closed")

// maxTokens bounds what is kept of a statement. A table of the most columns and partitions has fewer.
const maxTokens = 1 << 18

// ErrTooLong says that a statement has more than that.
var ErrTooLong = errors.New("the statement is too long")

// Tokenize splits a statement. It drops comments, but not what a conditional comment such as /*!50100 ... */ holds.
func Tokenize(sql string, mode Mode) ([]Token, error) {
	var tokens []Token
	for s := (scanner{sql: sql, mode: mode}); ; {
		token := s.next()
		if token.Kind == End {
			return tokens, s.err
		}
		if len(tokens) == maxTokens {
			return nil, ErrTooLong
		}
		tokens = append(tokens, token)
	}
}

// scanner gives one token at a time, so that a long statement need not be split to the end.
type scanner struct {
	sql  string
	mode Mode
	at   int
	// inConditional says that the next */ ends a conditional comment.
	inConditional bool
	err           error
}

var (
	conditionalStart = regexp.MustCompile(`^/\*M?!(\d{5,6})?`)
	number           = regexp.MustCompile(`^(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?`)
	operators        = []string{"<=>", "->>", "<=", ">=", "<>", "!=", "->", "&&", "||", "<<", ">>", ":="}
)

func (s *scanner) next() Token {
	s.skipSpace()
	if s.at >= len(s.sql) {
		return Token{}
	}
	start := s.at
	kind, text := s.scan()
	return Token{Kind: kind, Text: text, Start: start, End: s.at}
}

func (s *scanner) skipSpace() {
	for s.at < len(s.sql) {
		rest := s.sql[s.at:]
		isDashComment := strings.HasPrefix(rest, "--") && (len(rest) == 2 || rest[2] <= ' ')
		switch {
		case rest[0] <= ' ':
			s.at++
		case rest[0] == '#' || isDashComment:
			line, _, _ := strings.Cut(rest, "\n")
			s.at += len(line)
		case s.inConditional && strings.HasPrefix(rest, "*/"):
			s.inConditional = false
			s.at += 2
		case strings.HasPrefix(rest, "/*"):
			s.skipComment(rest)
		default:
			return
		}
	}
}

func (s *scanner) skipComment(rest string) {
	if opening := conditionalStart.FindString(rest); opening != "" {
		s.inConditional = true
		s.at += len(opening)
		return
	}
	comment, _, isClosed := strings.Cut(rest[2:], "*/")
	s.at += len(comment) + 4
	if !isClosed {
		s.err = ErrUnclosed
	}
}

func (s *scanner) scan() (TokenKind, string) {
	rest := s.sql[s.at:]
	switch first := rest[0]; {
	case first == '`' || first == '"' && s.mode.ANSIQuotes:
		return s.scanQuoted(QuotedName, false)
	case first == '\'' || first == '"':
		return s.scanQuoted(String, !s.mode.NoBackslashEscapes)
	}
	if digits := s.numberAt(rest); digits != "" {
		return Number, s.take(len(digits))
	}
	length := 0
	for length < len(rest) && isWordByte(rest[length]) {
		length++
	}
	if length > 0 {
		return Word, s.take(length)
	}
	for _, operator := range operators {
		if strings.HasPrefix(rest, operator) {
			return Symbol, s.take(len(operator))
		}
	}
	return Symbol, s.take(1)
}

// numberAt returns the number that begins the rest, if one does. A name can begin with digits too, as in shop.2024_q1.
func (s *scanner) numberAt(rest string) string {
	if rest[0] != '.' && (rest[0] < '0' || rest[0] > '9') {
		return ""
	}
	followsName := s.at > 0 && (isWordByte(s.sql[s.at-1]) || strings.IndexByte("`\".", s.sql[s.at-1]) >= 0)
	digits := number.FindString(rest)
	if followsName || len(digits) < len(rest) && isWordByte(rest[len(digits)]) {
		return ""
	}
	return digits
}

func (s *scanner) take(length int) string {
	s.at += length
	return s.sql[s.at-length : s.at]
}

func isWordByte(c byte) bool {
	lower := c | 0x20
	return 'a' <= lower && lower <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '$' || c >= 0x80
}

// escapes gives what a backslash makes of a character. Any other stands for itself.
var escapes = map[byte]string{
	'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`,
}

func (s *scanner) scanQuoted(kind TokenKind, hasEscapes bool) (TokenKind, string) {
	quote := s.sql[s.at]
	var text strings.Builder
	for s.at++; s.at < len(s.sql); s.at++ {
		c, hasNext := s.sql[s.at], s.at+1 < len(s.sql)
		switch {
		case c == '\\' && hasEscapes && hasNext:
			s.at++
			if escaped, isSpecial := escapes[s.sql[s.at]]; isSpecial {
				text.WriteString(escaped)
			} else {
				text.WriteByte(s.sql[s.at])
			}
		case c == quote && hasNext && s.sql[s.at+1] == quote:
			s.at++
			text.WriteByte(quote)
		case c == quote:
			s.at++
			return kind, text.String()
		default:
			text.WriteByte(c)
		}
	}
	s.err = ErrUnclosed
	return End, ""
}
