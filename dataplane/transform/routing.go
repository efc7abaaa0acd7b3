package transform

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/schema"
	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

func route(rewrite *connectors.Rewrite) (step, error) {
	rename, err := rewrite.Compile()
	return func(d *Draft) (bool, error) {
		d.Topic, _ = rename(d.Topic)
		return true, nil
	}, err
}

// merge also renames the schemas, so that tables which are alike share theirs.
func merge(place int, m connectors.Merge) (step, error) {
	rename, renameErr := m.Compile()
	identify, identifyErr := m.KeyValue.Compile()
	keyField, names := cmp.Or(m.KeyField, "__dbz__physicalTableIdentifier"), schema.Adjustment(m.SchemaNames)
	return func(d *Draft) (bool, error) {
		topic, matched := rename(d.Topic)
		if !matched {
			return true, nil
		}
		how := schema.Derivation{Step: place, Name: topic}
		if !d.Key.IsNull() {
			if _, taken := d.Key.Type.Find(keyField); taken || d.Key.Type.Kind != schema.Struct {
				return false, fmt.Errorf("needs a key that is an object, and has no field %q", keyField)
			}
			d.Key.Type = d.Key.Type.Derive(how, func(s schema.Schema) schema.Schema {
				if !m.SharedKeys {
					s = s.Plus(schema.Field(keyField, schema.String))
				}
				return s.Named(names.Name(topic+".Key"), s.Version)
			})
			if table, _ := identify(d.Topic); !m.SharedKeys {
				d.Key.JSON = withMember(d.Key.JSON, keyField, jsontext.Quote(table))
			}
		}
		if d.Topic = topic; !d.Bare && !d.Value.IsNull() {
			d.Value.Type = d.Value.Type.Derive(how, func(s schema.Schema) schema.Schema {
				s.Fields = slices.Clone(s.Fields)
				s.Fields[0].Name, s.Fields[1].Name = names.Name(topic+".Value"), names.Name(topic+".Value")
				return s.Named(names.Name(topic+".Envelope"), s.Version)
			})
		}
		return true, nil
	}, errors.Join(renameErr, identifyErr)
}

// scalarKey refuses to choose among a key's fields: rows would come to share a key unasked.
func scalarKey(field string) step {
	return func(d *Draft) (bool, error) {
		if d.Key.IsNull() {
			return true, nil
		}
		name := field
		if name == "" && len(d.Key.Type.Fields) == 1 {
			name = d.Key.Type.Fields[0].Field
		}
		var found bool
		if d.Key, found = d.Key.Get(name); !found {
			return false, errors.New("finds no such field in the key, or names none of several")
		}
		return true, nil
	}
}
