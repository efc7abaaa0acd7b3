package avro

import (
	"encoding/json"
	"errors"

	"github.com/hamba/avro/v2"
)

// maxNameBytes bounds the length of a schema's longest name times the number of its strings.
// The parser repeats a namespace in every name within it, so that product is what the names may take in memory.
const maxNameBytes = 8 << 20

// parse reads a schema that a tenant may have written, in time and memory that its length bounds.
func parse(text string) (avro.Schema, error) {
	var tree any
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		return nil, err
	}
	var size schemaSize
	size.measureAndDropDefaults(tree, 0)
	if size.depth > 4*maxDepth || size.strings*size.longestName > maxNameBytes {
		return nil, errors.New("the schema is too deep or too large")
	}
	plain, err := json.Marshal(tree)
	if err != nil {
		return nil, err
	}
	return avro.ParseBytesWithCache(plain, "", &avro.SchemaCache{})
}

type schemaSize struct{ depth, strings, longestName int }

// measureAndDropDefaults walks a schema's JSON. Defaults do not affect how bytes are read, and the parser
// would expand those of nested records, which takes twice as long with each level.
func (s *schemaSize) measureAndDropDefaults(tree any, depth int) {
	s.depth = max(s.depth, depth)
	switch node := tree.(type) {
	case string:
		s.strings++
	case []any:
		for _, element := range node {
			s.measureAndDropDefaults(element, depth+1)
		}
	case map[string]any:
		delete(node, "default")
		for key, member := range node {
			if key == "name" || key == "namespace" {
				name, _ := member.(string)
				s.longestName = max(s.longestName, len(name))
			}
			s.measureAndDropDefaults(member, depth+1)
		}
	}
}
