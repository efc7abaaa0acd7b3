package connectors

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

const maxConditionBytes = 4096

// CheckCondition refuses a text that could be more than one SQL expression once it stands in parentheses.
func (s Syntax) CheckCondition(condition string) error {
	isText := utf8.ValidString(condition) && !strings.ContainsRune(condition, 0)
	if strings.TrimSpace(condition) == "" || len(condition) > maxConditionBytes || !isText {
		return fmt.Errorf("write a SQL condition of up to %d bytes, like status <> 'draft'", maxConditionBytes)
	}
	g := s.grammar()
	bare := g.token.ReplaceAllString(condition, " ")
	if strings.ContainsAny(bare, g.forbidden) || strings.Contains(bare, "--") || strings.Contains(bare, "/*") {
		return errors.New("write one SQL condition, with its quotes closed and without " + g.conditionHint)
	}
	depth := 0
	for _, c := range bare {
		switch c {
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth < 0 {
			break
		}
	}
	if depth != 0 {
		return errors.New("balance its parentheses")
	}
	return nil
}

// renameInCondition renames columns in a SQL condition. It leaves alone strings, and the names of functions and types.
func (s Syntax) renameInCondition(condition string, renames map[string]string) string {
	g := s.grammar()
	var result strings.Builder
	done := 0
	for _, span := range g.token.FindAllStringIndex(condition, -1) {
		start, end := span[0], span[1]
		token := condition[start:end]
		if !g.isColumn(strings.TrimSpace(condition[:start]), token, strings.TrimSpace(condition[end:])) {
			continue
		}
		written, _ := g.readName(token)
		for old, renamed := range renames {
			if g.sameColumn(written, old) {
				result.WriteString(condition[done:start] + g.quoteColumn(renamed))
				done = end
				break
			}
		}
	}
	return result.String() + condition[done:]
}
