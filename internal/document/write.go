package document

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/goccy/go-yaml"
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
	var tree any
	if err == nil {
		err = yaml.UnmarshalWithOptions(text, &tree, yaml.UseOrderedMap())
	}
	if err != nil {
		return err
	}
	return yaml.NewEncoder(w, yaml.IndentSequence(true), yaml.UseLiteralStyleIfMultiline(true)).Encode(tree)
}
