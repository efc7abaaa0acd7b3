package format

import (
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/event"
	"github.com/headgate-cdc/headgate/dataplane/schema"
)

// schemaSource is a plainSource that can be used with schemas.
type schemaSource struct{ plainSource }

func (schemaSource) BlockSchema() schema.Schema { return schema.StructOf() }

// keyedBy returns an encoder whose keys have one column, and carry their schema.
func keyedBy(kind event.Kind, detail event.Detail) *Encoder {
	table := &event.Table{Key: []int{0}, Columns: []event.Column{{Name: "id", Kind: kind, Detail: detail}}}
	options := Options{
		Source: schemaSource{},
		Format: connectors.FormatOptions{Dialect: connectors.Debezium, Schemas: true},
	}
	return NewEncoder(options, table, &Topic{Name: "topic", Partitions: 1})
}

func keyOf(e *Encoder, id string) string {
	return string(e.AppendKey(nil, event.Row{{Form: event.Scalar, Text: []byte(id)}}))
}

func TestKeysKeepTheirBytesWhenAnIntegerIsWidened(t *testing.T) {
	narrow := keyedBy(event.Integer, event.Detail{Subtype: event.Int32})
	wide := keyedBy(event.Integer, event.Detail{})
	old, _ := narrow.KeepKeySchema(KeySchema{})
	if _, kept := wide.KeepKeySchema(old); !kept {
		t.Fatal("widening does not keep the keys")
	}
	if got, want := keyOf(wide, "2147483647"), keyOf(narrow, "2147483647"); got != want {
		t.Errorf("a key that fits the old type is %s, want %s", got, want)
	}
	if got := keyOf(wide, "2147483648"); !strings.Contains(got, `"int64"`) {
		t.Errorf("a key beyond the old type is %s", got)
	}
}

func TestKeysKeepTheirBytesWhenADefaultChanges(t *testing.T) {
	before := keyedBy(event.Integer, event.Detail{})
	after := keyedBy(event.Integer, event.Detail{Default: []byte("5")})
	want := keyOf(before, "1")
	if keyOf(after, "1") == want {
		t.Fatal("the default is not in the key's schema")
	}
	old, _ := before.KeepKeySchema(KeySchema{})
	_, kept := after.KeepKeySchema(old)
	if got := keyOf(after, "1"); !kept || got != want {
		t.Errorf("got %s (kept: %v), want %s", got, kept, want)
	}
}

func TestKeysAreNotKeptWhenTheirTypeIsNarrowedOrReplaced(t *testing.T) {
	old, _ := keyedBy(event.Integer, event.Detail{}).KeepKeySchema(KeySchema{})
	for name, e := range map[string]*Encoder{
		"narrowed": keyedBy(event.Integer, event.Detail{Subtype: event.Int32}),
		"replaced": keyedBy(event.Text, event.Detail{}),
	} {
		if used, kept := e.KeepKeySchema(old); kept || used.Text == old.Text {
			t.Errorf("%s: kept is %v, with the schema %s", name, kept, used.Text)
		}
	}
}
