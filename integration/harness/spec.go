package harness

import (
	"github.com/headgate-cdc/headgate/connectors"
)

// SpecFor returns the spec of a connector called shop. The functions below it are edits of such a spec.
func SpecFor(url string, tables ...string) connectors.Spec {
	spec := connectors.Spec{Name: "shop", Source: connectors.Source{URL: url}}
	for _, table := range tables {
		spec.Tables = append(spec.Tables, connectors.TableEntry{Name: table})
	}
	return spec
}

func edited(spec connectors.Spec, edits []func(*connectors.Spec)) connectors.Spec {
	for _, edit := range edits {
		edit(&spec)
	}
	return spec
}

// WithTables replaces a spec's tables.
func WithTables(entries ...connectors.TableEntry) func(*connectors.Spec) {
	return func(spec *connectors.Spec) { spec.Tables = entries }
}

// WithTableNames replaces a spec's tables by ones that have no options.
func WithTableNames(names ...string) func(*connectors.Spec) {
	return WithTables(SpecFor("", names...).Tables...)
}

// WithPartitions sets the number of each topic's partitions.
func WithPartitions(n int) func(*connectors.Spec) {
	return func(spec *connectors.Spec) { spec.Topics.Partitions = n }
}

// RecopyOnGap has the connector take a snapshot by itself after a gap.
func RecopyOnGap(spec *connectors.Spec) { spec.OnGap = connectors.Recopy }

// WaitOnGap has the connector wait for a person after a gap.
func WaitOnGap(spec *connectors.Spec) { spec.OnGap = connectors.Wait }

// DeleteOnDrop has the connector send deletes for rows that vanish without events.
func DeleteOnDrop(spec *connectors.Spec) { spec.OnDrop = connectors.DeleteOnDrop }

// WithFormat sets the format of the records.
func WithFormat(options connectors.FormatOptions) func(*connectors.Spec) {
	return func(spec *connectors.Spec) { spec.Format = options }
}

// Excluding returns the entry for a table without some of its columns.
func Excluding(table string, columns ...string) connectors.TableEntry {
	return connectors.TableEntry{Name: table, Choice: connectors.Choice{Exclude: columns}}
}
