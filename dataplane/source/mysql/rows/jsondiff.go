package rows

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/headgate-cdc/headgate/dataplane/event"
)

// The operations of a partial update of a JSON value.
const (
	jsonReplace = iota
	jsonInsert
	jsonRemove
)

// maxPatchWork bounds the number of a value's changes times its length, since each change scans the text.
const maxPatchWork = 4 << 30

var tooManyChanges = event.Value{Form: event.Unfit, Text: []byte("has too many partial JSON changes for its size")}

// readJSONChanges makes v the result of a list of changes to the text of the old value.
func (d *Decoder) readJSONChanges(v *event.Value, old, changes []byte) {
	if old == nil { // The old value was too large to decode.
		*v = tooLarge
		return
	}
	p := jsonPatcher{text: append(d.scratch, old...), start: len(d.scratch)}
	in := cursor{rest: changes}
	for work := 0; len(in.rest) > 0 && len(p.text)-p.start <= maxValueBytes; work += len(p.text) - p.start {
		if work > maxPatchWork {
			*v = tooManyChanges
			return
		}
		operation := in.littleEndian(1)
		path := in.packedBytes()
		var value []byte
		if operation != jsonRemove {
			value = in.packedBytes()
		}
		in.require(!in.failed && p.apply(operation, path, value))
	}
	d.setJSON(v, d.scratch.Keep(p.text), !in.failed)
}

// jsonPatcher changes a document in the form that jsonPrinter gives it, which is the end of text from start on.
// Working on the text needs no memory beyond it, whereas a tree would take many times the document's size.
type jsonPatcher struct {
	text  []byte
	start int
}

// member is the place of an object's member or of an array's element. One that does not exist has the place at which
// it would be inserted: the start of the next, or the closing bracket.
type member struct {
	exists bool
	// start is that of the key, if there is one.
	start, valueStart, end int
}

// apply makes one change, and reports whether it could.
func (p *jsonPatcher) apply(operation uint64, path, value []byte) bool {
	path, isValid := bytes.CutPrefix(path, []byte("$"))
	at := member{exists: true, start: p.start, valueStart: p.start, end: len(p.text)}
	var last pathLeg
	for isValid && len(path) > 0 {
		last, path, isValid = cutLeg(path)
		isValid = isValid && at.exists
		if isValid {
			at, isValid = p.find(at, last)
		}
	}
	isRoot := at.start == p.start
	switch {
	case !isValid:
		return false
	case operation == jsonRemove && at.exists && !isRoot:
		p.remove(at)
		return true
	case operation == jsonReplace && at.exists, operation == jsonInsert && at.exists && last.isKey:
		p.text = slices.Delete(p.text, at.valueStart, at.end)
		end := len(p.text)
		p.text, isValid = appendJSON(p.text, value)
		p.moveBack(end, at.valueStart)
		return isValid
	case operation == jsonInsert && !isRoot:
		return p.insert(at.start, last, value)
	default:
		return false
	}
}

const separator = ", "

func (p *jsonPatcher) remove(m member) {
	if bytes.HasPrefix(p.text[m.end:], []byte(separator)) {
		m.end += len(separator)
	} else if bytes.HasSuffix(p.text[p.start:m.start], []byte(separator)) {
		m.start -= len(separator)
	}
	p.text = slices.Delete(p.text, m.start, m.end)
}

func (p *jsonPatcher) insert(at int, leg pathLeg, value []byte) (isValid bool) {
	isFirst := p.text[at-1] == '[' || p.text[at-1] == '{'
	isLast := p.text[at] == ']' || p.text[at] == '}'
	end := len(p.text)
	if isLast && !isFirst {
		p.text = append(p.text, separator...)
	}
	if leg.isKey {
		p.text = append(append(p.text, '"'), leg.key...)
		p.text = append(p.text, `": `...)
	}
	p.text, isValid = appendJSON(p.text, value)
	if !isLast {
		p.text = append(p.text, separator...)
	}
	p.moveBack(end, at)
	return isValid
}

// moveBack moves what was appended at end to an earlier place.
func (p *jsonPatcher) moveBack(end, to int) {
	added := len(p.text) - end
	p.text = append(p.text, p.text[end:]...)
	copy(p.text[to+added:], p.text[to:end])
	copy(p.text[to:], p.text[end+added:])
	p.text = p.text[:end+added]
}

// find takes one step of a path.
func (p *jsonPatcher) find(parent member, leg pathLeg) (_ member, isValid bool) {
	if parent.valueStart >= parent.end {
		return member{}, false
	}
	opening := p.text[parent.valueStart]
	switch {
	case leg.isKey && opening != '{':
		return member{}, false
	case !leg.isKey && opening != '[': // MySQL treats any other value as an array of one.
		return parent, leg.index == 0
	}
	first, closing := parent.valueStart+1, parent.end-1
	index := leg.index
	if leg.isFromEnd {
		index = -1 - leg.index
		for at := first; at < closing; at = p.skipValue(at, closing) + len(separator) {
			index++
		}
	}
	for at := first; at < closing; index-- {
		m := member{start: at, valueStart: at}
		order := cmp.Compare(0, index)
		if leg.isKey {
			keyEnd := skipString(p.text[:closing], at)
			order = compareKeys(bytes.TrimSuffix(p.text[at+1:keyEnd], []byte(`"`)), leg.key)
			m.valueStart = min(keyEnd+len(": "), closing)
		}
		m.end = p.skipValue(m.valueStart, closing)
		if order >= 0 {
			m.exists = order == 0
			return m, true
		}
		at = m.end + len(separator)
	}
	return member{start: closing}, closing >= first
}

// skipValue returns the end of the value that begins at a place, within a container that ends at closing.
func (p *jsonPatcher) skipValue(at, closing int) int {
	text := p.text[:closing]
	for depth := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = skipString(text, at) - 1
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		case ',':
			if depth == 0 {
				return at
			}
		}
	}
	return closing
}

// skipString returns the place after the string that begins at a place, or the text's end.
func skipString(text []byte, at int) int {
	for at++; at < len(text); at++ {
		switch text[at] {
		case '"':
			return at + 1
		case '\\':
			at++
		}
	}
	return len(text)
}
