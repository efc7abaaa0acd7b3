package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"
)

// tagDirective is refused before parsing, because the parser copies its prefix into every node that uses it.
var tagDirective = regexp.MustCompile(`(?:^|[\r\n\x{85}\x{2028}\x{2029}\x{feff}])%TAG\b`)

// versionDirective is dropped, because the parser reads YAML 1.2 but refuses a file that says so.
var versionDirective = regexp.MustCompile(`(?m)^%YAML 1\.2\b`)

// parse yields the root of each document that is not empty. It follows no alias, so its work is in proportion to the
// text.
func parse(text []byte) iter.Seq2[*yaml.Node, error] {
	// Invalid UTF-8 does no harm in a comment. In a value, the expansion refuses the replacement character.
	text = bytes.ToValidUTF8(text, []byte("\ufffd"))
	text = versionDirective.ReplaceAll(text, nil)
	return func(yield func(*yaml.Node, error) bool) {
		if tagDirective.Match(text) {
			yield(nil, errors.New("it has a %TAG directive, which is not supported: remove it"))
			return
		}
		decoder := yaml.NewDecoder(bytes.NewReader(jsonAsYAML(text)))
		for {
			var document yaml.Node
			err := decoder.Decode(&document)
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(nil, notYAML(err))
				return
			}
			if root := document.Content[0]; root.ShortTag() != "!!null" && !yield(root, nil) {
				return
			}
		}
	}
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// jsonAsYAML quotes the strings of a JSON text again, since YAML has no surrogate pairs, and takes more characters
// for line breaks than JSON does. It returns any other text as it is.
func jsonAsYAML(text []byte) []byte {
	if !json.Valid(text) {
		return text
	}
	return jsonString.ReplaceAllFunc(text, func(quoted []byte) []byte {
		return strconv.AppendQuoteToASCII(nil, gjson.ParseBytes(quoted).Str)
	})
}

// notYAML explains a syntax error. It does not quote the line, which may hold a password.
func notYAML(err error) error {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok || syntax.Mark.Line == 0 {
		return fmt.Errorf("this is no YAML: %w", err)
	}
	return fmt.Errorf(
		"line %d: this is no YAML: %.200s. Indent with spaces, "+
			"and put quotes around a text that begins with * or holds \": \" or {",
		syntax.Mark.Line,
		syntax.Message,
	)
}
