package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func count[N int | int32 | int64](n N) string { return humanize.Comma(int64(n)) }

// counted gives a number with its noun, like "1 table" or "2,000 tables".
func counted[N int | int32 | int64](n N, noun string) string {
	return count(n) + " " + english.PluralWord(int(n), noun, "")
}

// either returns a if the condition holds, and otherwise b. Templates need it, since they take only expressions.
func either[T any](condition bool, a, b T) T {
	if condition {
		return a
	}
	return b
}

// sentence gives a fault's message a capital letter and a full stop.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	end := either(strings.HasSuffix(text, "?"), "", ".")
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[size:], ".") + end
}

func percent[N tenants.Size | int](used, limit N) int {
	return int(100 * float64(used) / float64(max(limit, 1)))
}

var sqlStatement = regexp.MustCompile(`^(ALTER|CREATE|GRANT|REVOKE|SELECT|DROP|VACUUM|ANALYZE|SET|CALL) `)

// isSQL reports whether a fix can be pasted into a SQL client, rather than being advice in words.
func isSQL(fix string) bool { return sqlStatement.MatchString(fix) }

// worstFirst returns the failures followed by the warnings, and apart from them the checks that have passed.
func worstFirst(checks connectors.Checks) (findings, passed connectors.Checks) {
	findings = checks.Failed()
	for _, check := range checks {
		switch check.Status {
		case connectors.Warn:
			findings = append(findings, check)
		case connectors.Pass:
			passed = append(passed, check)
		}
	}
	return findings, passed
}

func indented(text json.RawMessage) string {
	var out bytes.Buffer
	_ = json.Indent(&out, text, "", "  ")
	return shortened(out.String(), 20_000)
}

// shortened cuts a long text, and says how large all of it is.
func shortened(text string, characters int) string {
	if cut := fmt.Sprintf("%.*s", characters, text); len(cut) < len(text) {
		return cut + "… (" + tenants.Size(len(text)).String() + " in all)"
	}
	return text
}
