package avro

import (
	"fmt"
	"strings"
	"testing"
)

func TestNestedDefaultsAreNotExpanded(t *testing.T) {
	schema := `{"type":"record","name":"r0","fields":[]}`
	for i := range 60 {
		schema = fmt.Sprintf(`{"type":"record","name":"r%d","fields":[`+
			`{"name":"a","type":%s,"default":{}},{"name":"b","type":"r%d","default":{}}]}`, i+1, schema, i)
	}
	if !Alike(schema, schema) {
		t.Error("the schema is not like itself")
	}
}

func TestSchemaThatWouldSwellIsRefused(t *testing.T) {
	var fields []string
	for i := range 1000 {
		fields = append(fields, fmt.Sprintf(`{"name":"f%d","type":{"type":"fixed","size":1,"name":"x%[1]d"}}`, i))
	}
	namespace := strings.Repeat("n", 20_000)
	for _, schema := range []string{
		fmt.Sprintf(`{"type":"record","name":"r","namespace":%q,"fields":[%s]}`, namespace, strings.Join(fields, ",")),
		strings.Repeat(`{"type":"array","items":`, 1000) + `"int"` + strings.Repeat("}", 1000),
	} {
		if _, err := parse(schema); err == nil {
			t.Errorf("%.60s was read", schema)
		}
	}
}
