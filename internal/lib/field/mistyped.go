package field

import (
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// SameDigits reports whether two names have the same digits, in the same order.
func SameDigits(a, b string) bool { return digitsOf(a) == digitsOf(b) }

func digitsOf(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return r
		}
		return -1
	}, text)
}

func wordsOf(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '_' || r == '-' || r == ' ' })
}

// IsMistyped reports whether two names differ only in their separators, or by slips within their words.
func IsMistyped(a, b string) bool {
	const mostExtraBytes = 3
	if max(len(a)-len(b), len(b)-len(a)) > mostExtraBytes || !SameDigits(a, b) {
		return false
	}
	wordsA, wordsB := wordsOf(a), wordsOf(b)
	return strings.Join(wordsA, "") == strings.Join(wordsB, "") || slices.EqualFunc(wordsA, wordsB, isSameWord)
}

// isSameWord allows for a plural, and for more slips the longer the word is. Short words, like eu and us, are often codes.
func isSameWord(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	if a == b || b == a+"es" || b == strings.TrimSuffix(a, "y")+"ies" {
		return true
	}
	switch levenshtein.ComputeDistance(a, b) {
	case 1:
		return len(b) >= 4
	case 2:
		swapped := slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b))))
		// Two more letters at one end make another word, like inactive.
		affixed := strings.HasPrefix(b, a) || strings.HasSuffix(b, a)
		return swapped && len(b) >= 3 || !affixed && len(b) >= 8
	default:
		return false
	}
}
