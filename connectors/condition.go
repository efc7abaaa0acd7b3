package connectors

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const maxConditionBytes = 4096

// quoted matches SQL's strings and names. Backslashes escape only in a string that begins with E. Unquoted names are
// matched too, so that a name which ends in E is not taken for the start of such a string.
var quoted = regexp.MustCompile(`[eE]'(?s:[^'\\]|\\.|'')*'|[\pL_][\pL\pN_]*|'[^']*'|"[^"]*"`)

// CheckCondition refuses a text that could be more than one SQL expression once it stands in parentheses.
func CheckCondition(condition string) error {
	if strings.TrimSpace(condition) == "" || len(condition) > maxConditionBytes || strings.ContainsRune(condition, 0) {
		return fmt.Errorf("write a SQL condition of up to %d bytes, like status <> 'draft'", maxConditionBytes)
	}
	bare := quoted.ReplaceAllString(condition, " ")
	if strings.ContainsAny(bare, `;$'"`) || strings.Contains(bare, "--") || strings.Contains(bare, "/*") {
		return errors.New("write one SQL condition, with its quotes closed and without ; $ or comments")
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
