package format

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
)

// unavailableText is Debezium's placeholder for an unchanged large value.
// unavailableUUID is the version 3 UUID of its bytes.
const (
	unavailableText = "__debezium_unavailable_value"
	unavailableUUID = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
)

// unavailable returns the JSON of Debezium's placeholder for a column. of is the form of its values, or of an array's
// elements. Where Debezium has no placeholder, it returns an empty array or the form's zero, and never null.
func (f forms) unavailable(c event.Column, of form) string {
	if !c.Array {
		return cmp.Or(f.unavailableScalar(c, of), of.zero)
	}
	if of.Kind != schema.Int32.Kind && of.Kind != schema.Int64.Kind {
		return "[" + f.unavailableScalar(c, of) + "]"
	}
	numbers := make([]string, len(unavailableText))
	for i, b := range []byte(unavailableText) {
		numbers[i] = strconv.Itoa(int(b))
	}
	return "[" + strings.Join(numbers, ",") + "]"
}

func (f forms) unavailableScalar(c event.Column, of form) string {
	text := unavailableText
	switch {
	case c.Subtype == event.UUID:
		text = unavailableUUID
	case c.Subtype == event.Pairs:
		text = `"` + text + `"=>"` + text + `"`
	case c.Kind == event.Bytes && f.Binary != "hex", of.Kind == schema.Bytes.Kind && of.Name == "":
		// The placeholder's bytes are encoded like any others.
	case of.Kind == schema.String.Kind:
		return strconv.Quote(text)
	default:
		return ""
	}
	written, _ := of.write(nil, []byte(text))
	return string(written)
}
