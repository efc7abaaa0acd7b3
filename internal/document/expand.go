package document

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Bounds of a file once its aliases, merge keys and variables are filled in.
const (
	mostDepth         = 32
	mostValues        = 200_000
	mostDocumentBytes = maxFileBytes
	mostExpandedBytes = 16 << 20
)

// expansion turns the documents of one file into the values that JSON would give. It counts each
// value before making it, so a small file cannot take much time or memory.
type expansion struct {
	lookUp LookUp

	values, fileBytes, documentBytes int
	// exceeded is the bound that the file has passed. Nothing more is expanded once it is set.
	exceeded error
	faults   field.Errors
}

// document returns the value of a document's root. Its error is field.Errors, or x.exceeded.
func (x *expansion) document(root *yaml.Node) (any, error) {
	x.documentBytes = 0
	x.faults = nil
	tree := x.value(root, "", 0)
	if x.exceeded != nil {
		return nil, x.exceeded
	}
	return tree, x.faults.Err()
}

// count adds one value with so many bytes of text, and reports whether the file is still within its bounds.
func (x *expansion) count(length, depth int) bool {
	x.values++
	x.documentBytes += length
	x.fileBytes += length
	const remedy = " once its aliases and variables are filled in: use fewer, or split the file"
	switch {
	case x.exceeded != nil:
	case depth > mostDepth:
		x.exceeded = errTooDeep
	case x.values > mostValues:
		x.exceeded = fmt.Errorf("it has more than %d values"+remedy, mostValues)
	case x.documentBytes > mostDocumentBytes:
		x.exceeded = fmt.Errorf("a document is over the limit of %d bytes"+remedy, mostDocumentBytes)
	case x.fileBytes > mostExpandedBytes:
		x.exceeded = fmt.Errorf("it is over the limit of %d bytes"+remedy, mostExpandedBytes)
	}
	return x.exceeded == nil
}

// value expands a node. name is its field, for faults.
func (x *expansion) value(node *yaml.Node, name string, depth int) any {
	if !x.count(len(node.Value), depth) {
		return nil
	}
	if node.Kind == yaml.AliasNode {
		return x.value(node.Alias, name, depth)
	}
	if tag := node.ShortTag(); !strings.HasPrefix(tag, "!!") {
		x.faults.Add(name, "YAML takes a word that begins with ! for a tag: put quotes around the text")
		return nil
	}
	switch node.Kind {
	case yaml.MappingNode:
		return x.mapping(node, name, depth)
	case yaml.SequenceNode:
		elements := make([]any, 0, len(node.Content))
		for i, element := range node.Content {
			if x.exceeded != nil {
				break
			}
			elements = append(elements, x.value(element, fmt.Sprintf("%s[%d]", name, i), depth+1))
		}
		return elements
	default:
		return x.scalar(node, name)
	}
}

// mapping expands a mapping and its merge keys. As YAML says, a key of its own wins over a merged one, and an earlier
// merged one over a later.
func (x *expansion) mapping(node *yaml.Node, name string, depth int) map[string]any {
	members := map[string]any{}
	var merged []any
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if !x.count(len(key.Value), depth) {
			return nil
		}
		_, repeated := members[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			x.faults.Add(name, "a key here is no text: fill in any {{ template }} first, or put quotes around it")
		case key.ShortTag() == "!!merge":
			sources := x.value(value, name, depth+1)
			if list, isList := sources.([]any); isList {
				merged = append(merged, list...)
			} else {
				merged = append(merged, sources)
			}
		case repeated:
			x.faults.Add(memberName(name, key.Value), repeatedKey)
		default:
			members[key.Value] = x.value(value, memberName(name, key.Value), depth+1)
		}
	}
	all := x.merge(merged, name)
	maps.Copy(all, members)
	return all
}

// merge joins the values of a mapping's merge keys.
func (x *expansion) merge(sources []any, name string) map[string]any {
	all := map[string]any{}
	for _, source := range slices.Backward(sources) {
		inherited, isMapping := source.(map[string]any)
		if !isMapping {
			x.faults.Add(name, "give << a mapping, or a list of mappings")
		}
		maps.Copy(all, inherited)
	}
	return all
}

// memberName returns the name of an object's field, short enough for a message.
func memberName(object, key string) string {
	return fmt.Sprintf("%.200s", strings.TrimPrefix(fmt.Sprintf("%s.%.200s", object, key), "."))
}

func (x *expansion) scalar(node *yaml.Node, name string) any {
	switch tag := node.ShortTag(); tag {
	case "!!null":
		return nil
	case "!!bool", "!!int", "!!float":
		var value any
		if node.Decode(&value) != nil {
			x.faults.Add(name, "it is no %s: put quotes around a text", strings.TrimPrefix(tag, "!!"))
		}
		return value
	}
	if strings.ContainsRune(node.Value, utf8.RuneError) {
		x.faults.Add(name, "it holds a character that is not UTF-8: save the file as UTF-8")
	}
	if x.lookUp == nil || strings.HasSuffix(name, ".replacement") { // There, ${name} is a regex group.
		return node.Value
	}
	if parts := passwordVariable.FindStringSubmatch(node.Value); parts != nil {
		password := strings.TrimPrefix(url.UserPassword("", x.fill(parts[2], name)).String(), ":")
		return x.fill(parts[1], name) + password + x.fill(parts[3], name)
	}
	return x.fill(node.Value, name)
}

var (
	variable = regexp.MustCompile(`\$\{[A-Za-z_]\w*\}`)
	// A variable that is all of a URL's password holds it as it is, and so is percent-encoded.
	passwordVariable = regexp.MustCompile(`^(\w+://[^:/@]*:)(\$\{\w+\})(@.*)$`)
	// In the fields that choose data, an empty variable could send what was meant to be left out.
	choosesData = regexp.MustCompile(`^(?:tables|excludeTables|transforms|source\.publication)\b`)
)

// fill replaces the variables in the text of a field.
func (x *expansion) fill(text, name string) string {
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		value, set := x.lookUp(strings.Trim(reference, "${}"))
		switch {
		case !x.count(len(value), 0):
			return ""
		case !set:
			x.faults.Add(name, "the variable %s is not set; export it", reference)
		case strings.TrimSpace(value) == "" && choosesData.MatchString(name):
			x.faults.Add(name, "the variable %s is empty, and this field chooses what is sent; give it a value", reference)
		}
		return value
	})
}
