package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/goccy/go-yaml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/field"
)

const maxSpecBytes = 1 << 20

// ReadSpec reads a connector's spec in YAML or JSON, and returns it valid and with its defaults. In
// its texts, ${NAME} stands for what lookUp gives, which is never read as YAML.
func ReadSpec(file io.Reader, lookUp func(name string) (string, bool)) (spec connectors.Spec, err error) {
	tree, err := readYAML(file)
	if err != nil {
		return spec, err
	}
	var faults field.Errors
	if tree = expand(tree, lookUp, &faults); len(faults) > 0 {
		return spec, faults
	}

	registry := huma.NewMapRegistry("#/", huma.DefaultSchemaNamer)
	DescribeTypes(registry)
	schema := registry.Schema(reflect.TypeFor[connectors.Spec](), false, "")
	var result huma.ValidateResult
	huma.Validate(registry, schema, huma.NewPathBuffer([]byte("body"), len("body")), huma.ModeWriteToServer, tree, &result)
	if err := Explain(registry, schema, result.Errors).Err(); err != nil {
		return spec, err
	}
	text, err := json.Marshal(tree)
	if err == nil {
		err = json.Unmarshal(text, &spec)
	}
	if err != nil {
		return spec, err
	}
	return spec.WithDefaults(), spec.Validate()
}

// readYAML returns a file's one document as encoding/json would decode it.
func readYAML(file io.Reader) (tree any, err error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSpecBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxSpecBytes {
		return nil, fmt.Errorf("it is over the limit of %d bytes; a wildcard can stand for many tables", maxSpecBytes)
	}
	var documents []any
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); err == nil; tree = nil {
		if err = decoder.Decode(&tree); tree != nil {
			documents = append(documents, tree)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("it is no YAML: %s", yaml.FormatError(err, false, false)) // without its lines, which may hold a password
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("it holds %d documents; write one, with name, source.url and tables", len(documents))
	}
	if text, err = json.Marshal(documents[0]); err == nil {
		err = json.Unmarshal(text, &tree)
	}
	return tree, err
}

var variable = regexp.MustCompile(`\$\{[A-Za-z_]\w*\}`)

func expand(tree any, lookUp func(string) (string, bool), faults *field.Errors) any {
	switch node := tree.(type) {
	case map[string]any:
		for name, member := range node {
			node[name] = expand(member, lookUp, faults)
		}
	case []any:
		for i, element := range node {
			node[i] = expand(element, lookUp, faults)
		}
	case string:
		return variable.ReplaceAllStringFunc(node, func(reference string) string {
			value, set := lookUp(strings.Trim(reference, "${}"))
			if !set {
				faults.Add(reference, "that variable is not set; export it")
			}
			return value
		})
	}
	return tree
}
