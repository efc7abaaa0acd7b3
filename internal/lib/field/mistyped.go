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

// IsMistyped reports whether two names differ only in their separators, or by typing mistakes within their words.
// Names with different digits, like orders_1 and orders_2, are taken to differ on purpose.
func IsMistyped(a, b string) bool {
	const maxLengthDifference = 3
	if lengthDifference(a, b) > maxLengthDifference || !SameDigits(a, b) {
		return false
	}
	wordsA, wordsB := wordsOf(a), wordsOf(b)
	return strings.Join(wordsA, "") == strings.Join(wordsB, "") || slices.EqualFunc(wordsA, wordsB, isSameWord)
}

// isSameWord allows for a plural, and for more mistakes the longer the word is.
// Short words must match exactly, because they are often codes, like eu and us.
func isSameWord(a, b string) bool {
	shorter, longer := a, b
	if len(a) > len(b) {
		shorter, longer = b, a
	}
	isPlural := longer == shorter+"es" || longer == strings.TrimSuffix(shorter, "y")+"ies"
	if a == b || isPlural {
		return true
	}
	switch levenshtein.ComputeDistance(a, b) {
	case 1:
		return len(longer) >= 4
	case 2:
		if slices.Equal(sortedLetters(a), sortedLetters(b)) {
			return len(longer) >= 3
		}
		// Two more letters at one end make another word, like inactive.
		hasAffix := strings.HasPrefix(longer, shorter) || strings.HasSuffix(longer, shorter)
		return !hasAffix && len(longer) >= 8
	default:
		return false
	}
}

func sortedLetters(word string) []rune { return slices.Sorted(slices.Values([]rune(word))) }
