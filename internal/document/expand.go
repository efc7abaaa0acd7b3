package document

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/headgate-cdc/headgate/internal/field"
)

// expansion fills in the variables of one document.
type expansion struct {
	lookUp LookUp
	values int
	faults field.Errors
}

var (
	variable = regexp.MustCompile(`\$\{[A-Za-z_]\w*\}`)
	// A variable that is all of a URL's password holds it as it is, and so is percent-encoded.
	passwordVariable = regexp.MustCompile(`^(\w+://[^:/@]*:)(\$\{\w+\})(@.*)$`)
)

// expand returns a copy of what the YAML decoder gave for the field name.
func (x *expansion) expand(tree any, name string, depth int) any {
	if x.values++; x.values > mostValues || depth > mostDepth {
		x.values, x.faults = mostValues, field.Errors{{Message: fmt.Sprintf("it has more than %d values, or is nested more than %d deep", mostValues, mostDepth)}}
		return nil
	}
	switch node := tree.(type) {
	case map[string]any:
		members := make(map[string]any, len(node))
		for key, member := range node {
			members[key] = x.expand(member, strings.TrimPrefix(name+"."+key, "."), depth+1)
		}
		return members
	case []any:
		elements := make([]any, len(node))
		for i, element := range node {
			elements[i] = x.expand(element, fmt.Sprintf("%s[%d]", name, i), depth+1)
		}
		return elements
	case string:
		if parts := passwordVariable.FindStringSubmatch(node); parts != nil && x.lookUp != nil {
			return x.text(parts[1], name) + strings.TrimPrefix(url.UserPassword("", x.text(parts[2], name)).String(), ":") + x.text(parts[3], name)
		}
		return x.text(node, name)
	}
	return tree
}

func (x *expansion) text(text, name string) string {
	if x.lookUp == nil || strings.HasSuffix(name, ".replacement") { // in which ${name} is a group
		return text
	}
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		value, set := x.lookUp(strings.Trim(reference, "${}"))
		if !set {
			x.faults.Add(name, "the variable %s is not set; export it", reference)
		}
		return value
	})
}
