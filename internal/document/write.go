package document

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/tidwall/gjson"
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
	return yaml.NewEncoder(w, yaml.IndentSequence(true)).Encode(yamlOf(gjson.ParseBytes(text)))
}

// verbatim is YAML that the encoder is to leave as it is.
type verbatim string

func (v verbatim) MarshalYAML() ([]byte, error) { return []byte(v), nil }

// yamlOf writes numbers and awkward texts itself, since the encoder would round the one and drop characters of the other.
func yamlOf(value gjson.Result) any {
	switch {
	case value.IsObject():
		members := yaml.MapSlice{}
		for name, member := range value.ForEach {
			members = append(members, yaml.MapItem{Key: name.Str, Value: yamlOf(member)})
			if isAwkward(name.Str) {
				members[len(members)-1].Key = strconv.Quote(name.Str)
			}
		}
		return members
	case value.IsArray():
		elements := []any{}
		for _, element := range value.Array() {
			elements = append(elements, yamlOf(element))
		}
		return elements
	case value.Type != gjson.String:
		return verbatim(value.Raw)
	case isAwkward(value.Str):
		return verbatim(strconv.Quote(value.Str))
	default:
		return value.Str
	}
}

func isAwkward(text string) bool {
	return text != strings.TrimSpace(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
}
