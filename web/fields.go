package web

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/internal/advice"
)

// formVocabulary has what a message calls a spec's fields in the console: their names in the wizard's form.
var formVocabulary = advice.Vocabulary{
	advice.SourceURL:         "the connection string",
	advice.SourceTLS:         "the fields under “Certificates”",
	advice.SourceCA:          "the field “CA certificate”",
	advice.SourceCert:        "the field “Client certificate”",
	advice.SourceKey:         "the field “Client key”",
	advice.SourcePublication: "the field “Publication”",
}

// fieldLabels has the labels that cannot be made from a field's path.
var fieldLabels = map[advice.Field]string{
	advice.SourceURL:  "Connection string",
	advice.SourceCA:   "CA certificate",
	advice.SourceCert: "Client certificate",
	advice.SourceKey:  "Client key",
}

var (
	pathSeparators = strings.NewReplacer("source.", "", "].where", "], row filter", ".", ", ")
	wordBoundary   = regexp.MustCompile(`[a-z][A-Z]`)
	listIndex      = regexp.MustCompile(`\[\d+\]`)
)

// fieldLabel names a field of a request for a person: "Group prefixes, entry 1" for groupPrefixes[0].
func fieldLabel(path string) string {
	if label, known := fieldLabels[advice.Field(path)]; known {
		return label
	}
	label := pathSeparators.Replace(path)
	label = wordBoundary.ReplaceAllStringFunc(label, func(letters string) string {
		return letters[:1] + " " + strings.ToLower(letters[1:])
	})
	label = listIndex.ReplaceAllStringFunc(label, func(index string) string {
		n, _ := strconv.Atoi(strings.Trim(index, "[]"))
		return fmt.Sprint(", entry ", n+1)
	})
	return strings.TrimSuffix(sentence(cmp.Or(label, "the form")), ".")
}
