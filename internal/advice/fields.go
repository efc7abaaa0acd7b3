package advice

import (
	"regexp"
	"slices"
)

// Field is the path of a spec's field. Messages name a field by its whole path, as a spec file has it.
type Field string

// The fields that the console's forms or a Debezium config call by other names.
const (
	SourceURL         Field = "source.url"
	SourceTLS         Field = "source.tls"
	SourceCA          Field = "source.tls.ca"
	SourceCert        Field = "source.tls.cert"
	SourceKey         Field = "source.tls.key"
	SourceSlot        Field = "source.slot"
	SourcePublication Field = "source.publication"
	SourceOffset      Field = "source.offset"
	FormatRegistry    Field = "format.registry"

	// SSLMode is a parameter within source.url.
	SSLMode Field = "?sslmode"
)

var fieldPath = regexp.MustCompile(`\?sslmode\b|\b(?:source|format)(?:\.\w+)+`)

// Vocabulary has the names by which one kind of reader knows some fields.
type Vocabulary map[Field]string

// Translate returns a message with the reader's name for each field that has one.
// Only whole paths are replaced, so a name for source.tls leaves source.tls.key alone.
func (v Vocabulary) Translate(message string) string {
	return fieldPath.ReplaceAllStringFunc(message, func(path string) string {
		if name, known := v[Field(path)]; known {
			return name
		}
		return path
	})
}

// Mentions reports whether a message names any of the fields.
func Mentions(message string, fields ...Field) bool {
	return slices.ContainsFunc(fieldPath.FindAllString(message, -1), func(path string) bool {
		return slices.Contains(fields, Field(path))
	})
}
