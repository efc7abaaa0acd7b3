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

// newRouter renames topics, like Kafka Connect's RegexRouter.
func newRouter(rewrite *connectors.Rewrite) (step, error) {
	rename, err := rewrite.Compile()
	if err != nil {
		return nil, err
	}
	return func(d *Draft) (bool, error) {
		d.Topic, _ = rename(d.Topic)
		return true, nil
	}, nil
}

// merger sends several tables to one topic, like Debezium's ByLogicalTableRouter.
// It names their schemas after that topic, so that tables with the same columns share one schema.
type merger struct {
	index       int
	renameTopic connectors.Rewriter
	schemaNames schema.Adjustment
	// Unless sharedKeys is set, keyField is added to each key, with the value that tableID makes of the original topic.
	sharedKeys bool
	keyField   string
	tableID    connectors.Rewriter
}

func newMerger(index int, options connectors.Merge) (step, error) {
	renameTopic, err := options.Compile()
	if err != nil {
		return nil, err
	}
	tableID, err := options.KeyValue.Compile()
	if err != nil {
		return nil, err
	}
	m := &merger{
		index:       index,
		renameTopic: renameTopic,
		schemaNames: schema.Adjustment(options.SchemaNames),
		sharedKeys:  options.SharedKeys,
		keyField:    cmp.Or(options.KeyField, "__dbz__physicalTableIdentifier"),
		tableID:     tableID,
	}
	return m.apply, nil
}

func (m *merger) apply(d *Draft) (bool, error) {
	topic, matched := m.renameTopic(d.Topic)
	if !matched {
		return true, nil
	}
	if !d.Key.IsNull() {
		if err := m.rewriteKey(d, topic); err != nil {
			return false, err
		}
	}
	d.Topic = topic
	if !d.Bare && !d.Value.IsNull() {
		d.Value.Type = m.renamedEnvelope(d.Value.Type, topic)
	}
	return true, nil
}

func (m *merger) rewriteKey(d *Draft, topic string) error {
	_, taken := d.Key.Type.Find(m.keyField)
	if taken || d.Key.Type.Kind != schema.Struct {
		return fmt.Errorf("needs a key that is an object, and has no field %q", m.keyField)
	}
	d.Key.Type = d.Key.Type.Derive(schema.Derivation{Step: m.index, Name: topic}, func(s schema.Schema) schema.Schema {
		if !m.sharedKeys {
			s = s.Plus(schema.Field(m.keyField, schema.String))
		}
		return s.Named(m.schemaNames.Name(topic+".Key"), s.Version)
	})
	if !m.sharedKeys {
		table, _ := m.tableID(d.Topic)
		d.Key.JSON = withMember(d.Key.JSON, m.keyField, jsontext.Quote(table))
	}
	return nil
}

func (m *merger) renamedEnvelope(envelope *schema.Type, topic string) *schema.Type {
	const before, after = 0, 1
	return envelope.Derive(schema.Derivation{Step: m.index, Name: topic}, func(s schema.Schema) schema.Schema {
		rowName := m.schemaNames.Name(topic + ".Value")
		s.Fields = slices.Clone(s.Fields)
		s.Fields[before].Name = rowName
		s.Fields[after].Name = rowName
		return s.Named(m.schemaNames.Name(topic+".Envelope"), s.Version)
	})
}

// newScalarKey replaces the key with one of its fields, like Kafka Connect's ExtractField.
// If the key has several, the field must be named: with a guess, different rows could end up with the same key.
func newScalarKey(field string) step {
	return func(d *Draft) (bool, error) {
		if d.Key.IsNull() {
			return true, nil
		}
		name := field
		if name == "" && len(d.Key.Type.Fields) == 1 {
			name = d.Key.Type.Fields[0].Field
		}
		key, found := d.Key.Get(name)
		d.Key = key
		if !found {
			return false, errors.New("finds no such field in the key, or the key has several fields and none is named")
		}
		return true, nil
	}
}
