package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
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

func either[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

// sentence makes one of a fault's message.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[size:], ".") + either(strings.HasSuffix(text, "?"), "", ".")
}

func percent[N tenants.Size | int](used, limit N) int {
	return int(100 * float64(used) / float64(max(limit, 1)))
}

// tone is a class that colors something by what it means.
type tone string

const (
	good    tone = "good"
	busy    tone = "busy"
	wary    tone = "wary"
	bad     tone = "bad"
	neutral tone = "neutral"
)

// toneOf knows the states of everything.
func toneOf[State ~string](state State) tone {
	switch state {
	case "streaming", "active", "equal", "repaired", "live", "in-use", "pass", "insert", "delivered":
		return good
	case "provisioning", "snapshotting", "checking", "running", "update":
		return busy
	case "throttled", "retrying", "suspended", "inconclusive", "warn", "truncate":
		return wary
	case "blocked", "needs-copy", "dropped", "different", "silent", "fail", "delete", "failing":
		return bad
	default:
		return neutral
	}
}

func toneOfShare(percent int) tone {
	return either(percent >= 100, bad, either(percent >= 80, wary, busy))
}

var statement = regexp.MustCompile(`^(ALTER|CREATE|GRANT|REVOKE|SELECT|DROP|VACUUM|ANALYZE) `)

// isSQL tells a fix that can be pasted into psql from one in words.
func isSQL(fix string) bool { return statement.MatchString(fix) }

// formWords calls a spec's fields as the wizard's form does.
var formWords = strings.NewReplacer(
	"source.url", "the connection string", "source.tls.ca", "the field “CA certificate”", "source.tls", "the fields under “Certificates”",
	"source.publication", "the field “Publication”",
)

var (
	fieldIndex = regexp.MustCompile(`\[\d+\]`)
	camelHump  = regexp.MustCompile(`([a-z])([A-Z])`)
	fieldWords = strings.NewReplacer("source.url", "connection string", "source.tls.ca", "CA certificate", "source.tls.cert", "client certificate",
		"source.tls.key", "client key", "source.", "", "].where", "], row filter", ".", ", ")
)

// fieldInWords names a field of a request for a person: "Group prefixes, entry 1" for groupPrefixes[0].
func fieldInWords(field string) string {
	words := camelHump.ReplaceAllStringFunc(fieldWords.Replace(field), func(hump string) string { return hump[:1] + " " + strings.ToLower(hump[1:]) })
	words = fieldIndex.ReplaceAllStringFunc(words, func(index string) string {
		n, _ := strconv.Atoi(strings.Trim(index, "[]"))
		return fmt.Sprint(", entry ", n+1)
	})
	return strings.TrimSuffix(sentence(cmp.Or(words, "the form")), ".")
}

// apiAdvice matches the sentences in which a reason tells how to use the API or the CLI.
var apiAdvice = regexp.MustCompile(`Use “Copy now”, .*?/snapshots\.`)

var consoleWords = strings.NewReplacer(
	"delete the connector with ?source=abandon", "choose “Stop waiting” on the connector's page, and give up on the database",
	", by `headgate tenant set --topic-prefixes`", ", in the tenant's settings",
)

// inConsole rewords a reason that was written for the API's users, so that it names the console's buttons.
func inConsole(reason string) string {
	return consoleWords.Replace(apiAdvice.ReplaceAllString(reason, "Use “Copy now” on the connector's page."))
}

// worstFirst sorts checks, and returns those that have passed apart.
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

func shortened(text string, characters int) string {
	if cut := fmt.Sprintf("%.*s", characters, text); len(cut) < len(text) {
		return cut + "… (" + tenants.Size(len(text)).String() + " in all)"
	}
	return text
}
