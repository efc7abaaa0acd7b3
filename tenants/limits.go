package tenants

import (
	"cmp"
	"time"

	"github.com/headgate-cdc/headgate/internal/field"
)

// Limits is a tenant's share.
type Limits struct {
	Retention           Duration `json:"retention"`
	WriteBytesPerSecond Size     `json:"writeBytesPerSecond"`
	ReadBytesPerSecond  Size     `json:"readBytesPerSecond"`
	MaxConnectors       int      `json:"maxConnectors"`
	MaxPartitions       int      `json:"maxPartitions"`
	MaxRecordBytes      Size     `json:"maxRecordBytes"`
}

// DefaultLimits returns the limits of a tenant for whom none are set.
func DefaultLimits() Limits {
	return Limits{
		Retention:           7 * Day,
		WriteBytesPerSecond: 20 * MiB,
		ReadBytesPerSecond:  50 * MiB,
		MaxConnectors:       10,
		MaxPartitions:       200,
		MaxRecordBytes:      MiB,
	}
}

// Overrides sets some limits and leaves the others.
type Overrides struct {
	Retention           *Duration `json:"retention,omitempty"`
	WriteBytesPerSecond *Size     `json:"writeBytesPerSecond,omitempty"`
	ReadBytesPerSecond  *Size     `json:"readBytesPerSecond,omitempty"`
	MaxConnectors       *int      `json:"maxConnectors,omitempty"`
	MaxPartitions       *int      `json:"maxPartitions,omitempty"`
	MaxRecordBytes      *Size     `json:"maxRecordBytes,omitempty"`
}

// With returns l as overridden by o.
func (l Limits) With(o Overrides) Limits {
	return Limits{
		Retention:           *cmp.Or(o.Retention, &l.Retention),
		WriteBytesPerSecond: *cmp.Or(o.WriteBytesPerSecond, &l.WriteBytesPerSecond),
		ReadBytesPerSecond:  *cmp.Or(o.ReadBytesPerSecond, &l.ReadBytesPerSecond),
		MaxConnectors:       *cmp.Or(o.MaxConnectors, &l.MaxConnectors),
		MaxPartitions:       *cmp.Or(o.MaxPartitions, &l.MaxPartitions),
		MaxRecordBytes:      *cmp.Or(o.MaxRecordBytes, &l.MaxRecordBytes),
	}
}

// Check returns the limits that are out of range, with prefix before each field's name.
func (o Overrides) Check(prefix string) field.Errors {
	var faults field.Errors
	within(&faults, prefix+"retention", o.Retention, Duration(time.Minute), 3650*Day)
	within(&faults, prefix+"writeBytesPerSecond", o.WriteBytesPerSecond, 16*KiB, TiB)
	within(&faults, prefix+"readBytesPerSecond", o.ReadBytesPerSecond, 16*KiB, TiB)
	within(&faults, prefix+"maxConnectors", o.MaxConnectors, 0, 100_000)
	within(&faults, prefix+"maxPartitions", o.MaxPartitions, 0, 1_000_000)
	within(&faults, prefix+"maxRecordBytes", o.MaxRecordBytes, 4*KiB, 16*MiB)
	return faults
}

func within[T cmp.Ordered](faults *field.Errors, name string, value *T, least, most T) {
	if value != nil && (*value < least || *value > most) {
		faults.Add(name, "choose a value from %v to %v", least, most)
	}
}
