package document

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"
)

// Write writes documents as one file of YAML.
func Write[T Connector | Tenant | Plan](w io.Writer, documents ...T) error {
	for i, document := range documents {
		if i > 0 {
			fmt.Fprintln(w, "---")
		}
		if err := WriteYAML(w, document); err != nil {
			return err
		}
	}
	return nil
}

// WriteYAML writes a value as its JSON would have it, in the same order.
func WriteYAML[T any](w io.Writer, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	text, err = yaml.Dump(
		nodeOf(gjson.ParseBytes(text)),
		yaml.WithIndent(
			2,
		),
		yaml.WithCompactSeqIndent(false),
		yaml.WithLineWidth(-1),
		yaml.WithQuotePreference(yaml.QuoteDouble),
	)
	if err != nil {
		return fmt.Errorf("encode YAML: %w", err)
	}
	_, err = w.Write(text)
	return err
}

// nodeOf converts JSON to YAML. It keeps the digits of numbers as they are, where decoding would round them.
func nodeOf(value gjson.Result) *yaml.Node {
	switch {
	case value.IsObject():
		mapping := &yaml.Node{Kind: yaml.MappingNode}
		for name, member := range value.ForEach {
			mapping.Content = append(mapping.Content, nodeOf(name), nodeOf(member))
		}
		return mapping
	case value.IsArray():
		sequence := &yaml.Node{Kind: yaml.SequenceNode}
		for _, element := range value.Array() {
			sequence.Content = append(sequence.Content, nodeOf(element))
		}
		return sequence
	case value.Type != gjson.String:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value.Raw}
	case needsQuotes(value.Str):
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value.Str, Style: yaml.DoubleQuotedStyle}
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value.Str, Tag: "!!str"}
	}
}

// olderLiteral matches what a reader of YAML 1.1 takes for a boolean, a merge key or a number in base 60.
var olderLiteral = regexp.MustCompile(`(?i)^(?:y|n|yes|no|on|off|<<|[-+]?\d[\d_]*(?::\d+)+(?:\.\d*)?)$`)

// needsQuotes finds the texts that the encoder would leave bare, but which could be misread or could move a terminal's
// cursor.
func needsQuotes(text string) bool {
	return olderLiteral.MatchString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
}
