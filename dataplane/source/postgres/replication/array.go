package replication

import (
	"bytes"
	"errors"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

var errTooManyElements = errors.New("has more array elements than a record within maxRecordBytes can hold")

// readArray reads array_out's text. Bounds, as in "[0:1]={7,8}", have no place in a list and are dropped.
func (r *valueReader) readArray(t *valueType, text []byte) (event.Value, error) {
	if len(text) > 0 && text[0] == '[' {
		_, text, _ = bytes.Cut(text, []byte("="))
	}
	value, rest, err := r.readList(t, text, 0)
	if err == nil && len(rest) > 0 {
		err = errMalformed
	}
	return value, err
}

func (r *valueReader) readList(t *valueType, text []byte, depth int) (list event.Value, rest []byte, err error) {
	if len(text) < 2 || text[0] != '{' || depth > maxNesting {
		return list, nil, errMalformed
	}
	list.Form = event.Array
	if text[1] == '}' {
		return list, text[2:], nil
	}
	for rest = text[1:]; ; rest = rest[1:] {
		// An element takes many times its text in memory, so we stop where no record could hold the row.
		r.elements++
		if r.elements > r.maxElements {
			return list, nil, errTooManyElements
		}
		var element event.Value
		element, rest, err = r.readElement(t, rest, depth)
		if err != nil {
			return list, nil, err
		}
		list.Elements = append(list.Elements, element)
		if len(rest) > 0 && rest[0] == '}' {
			return list, rest[1:], nil
		}
		if len(rest) == 0 || rest[0] != t.delimiter {
			return list, nil, errMalformed
		}
	}
}

func (r *valueReader) readElement(t *valueType, text []byte, depth int) (element event.Value, rest []byte, err error) {
	switch {
	case len(text) == 0:
		return element, nil, errMalformed
	case text[0] == '{':
		return r.readList(t, text, depth+1)
	case text[0] == '"':
		start := len(r.scratch)
		for i := 1; i < len(text); i++ {
			if text[i] == '"' {
				element, err = r.read(t.element, r.scratch[start:])
				return element, text[i+1:], err
			}
			if text[i] == '\\' && i+1 < len(text) {
				i++
			}
			r.scratch = append(r.scratch, text[i])
		}
		return element, nil, errMalformed
	}

	end := 0
	for end < len(text) && text[end] != t.delimiter && text[end] != '}' {
		end++
	}
	if string(text[:end]) == "NULL" {
		return event.Value{Form: event.Null}, text[end:], nil
	}
	element, err = r.read(t.element, text[:end])
	return element, text[end:], err
}
