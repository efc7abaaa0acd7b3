package avro

import (
	"encoding/json"
	"errors"

	"github.com/hamba/avro/v2"
)

// mostNameBytes bounds a schema's longest name times its count of parts, since the parser repeats a namespace in each.
const mostNameBytes = 8 << 20

// parse reads a schema that a tenant may have written, in time and memory that its length bounds.
func parse(text string) (avro.Schema, error) {
	var tree any
	if err := json.Unmarshal([]byte(text), &tree); err != nil {
		return nil, err
	}
	var size schemaSize
	size.measureAndDropDefaults(tree, 0)
	if size.depth > 4*deepest || size.parts*size.longestName > mostNameBytes {
		return nil, errors.New("the schema is too deep or too large")
	}
	plain, err := json.Marshal(tree)
	if err != nil {
		return nil, err
	}
	return avro.ParseBytesWithCache(plain, "", &avro.SchemaCache{})
}

type schemaSize struct{ depth, parts, longestName int }

// measureAndDropDefaults walks a schema's JSON. Defaults have no say in how bytes are read, and the parser
// would expand those of nested records, which takes twice as long with each level.
func (s *schemaSize) measureAndDropDefaults(tree any, depth int) {
	s.depth = max(s.depth, depth)
	switch node := tree.(type) {
	case string:
		s.parts++
	case []any:
		for _, element := range node {
			s.measureAndDropDefaults(element, depth+1)
		}
	case map[string]any:
		delete(node, "default")
		for key, member := range node {
			if name, isText := member.(string); isText && (key == "name" || key == "namespace") {
				s.longestName = max(s.longestName, len(name))
			}
			s.measureAndDropDefaults(member, depth+1)
		}
	}
}
