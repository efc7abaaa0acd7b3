package engine

import (
	"strings"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
)

// Each of these is refused before anything is dialled.
func TestOptionsThatCannotWorkAreRefused(t *testing.T) {
	for want, edit := range map[string]func(*Options){
		"set StateDir":    func(o *Options) { o.StateDir = "" },
		"tables":          func(o *Options) { o.Spec.Tables = nil },
		"format.encoding": func(o *Options) { o.Spec.Format.Encoding = connectors.Avro },
		"no state":        func(*Options) {},
	} {
		options := Options{StateDir: t.TempDir(), Spec: connectors.Spec{
			Name:   "cache",
			Source: connectors.Source{URL: "postgres://cdc@127.0.0.1/shop"},
			Tables: []connectors.TableEntry{{Name: "public.products"}},
		}}
		edit(&options)
		if err := Remove(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
