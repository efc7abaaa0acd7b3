package tenants

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// WhenFull says what happens when a tenant's topics reach its storage limit.
type WhenFull string

// The policies.
const (
	Pause      WhenFull = "pause"       // Hold the streams, and delete nothing.
	Reclaim    WhenFull = "reclaim"     // Delete what every group has read. If that is not enough, pause.
	DropOldest WhenFull = "drop-oldest" // Delete the oldest records, read or not.
)

// InWords says what the policy does.
func (w WhenFull) InWords() string {
	return map[WhenFull]string{
		Pause:      "pause the streams",
		Reclaim:    "delete what has been read, then pause",
		DropOldest: "delete the oldest records",
	}[w]
}

// Limits says how much of the shared Kafka cluster, and of its own sources' disks, a tenant may use.
type Limits struct {
	StorageBytes        Size     `json:"storageBytes"`
	WhenFull            WhenFull `json:"whenFull" enum:"pause,reclaim,drop-oldest"`
	ReclaimAfter        Duration `json:"reclaimAfter"`
	Retention           Duration `json:"retention"`
	WriteBytesPerSecond Size     `json:"writeBytesPerSecond"`
	ReadBytesPerSecond  Size     `json:"readBytesPerSecond"`
	MaxConnectors       int      `json:"maxConnectors"`
	MaxPartitions       int      `json:"maxPartitions"`
	MaxRecordBytes      Size     `json:"maxRecordBytes"`
	MaxWALBytes         Size     `json:"maxWalBytes"`
	MaxSlotIdle         Duration `json:"maxSlotIdle"`
}

// DefaultLimits returns the limits that neither a tenant's plan nor its own overrides set.
func DefaultLimits() Limits {
	return Limits{
		StorageBytes:        10 * GiB,
		WhenFull:            Pause,
		ReclaimAfter:        Duration(5 * time.Minute),
		Retention:           7 * Day,
		WriteBytesPerSecond: 20 * MiB,
		ReadBytesPerSecond:  50 * MiB,
		MaxConnectors:       10,
		MaxPartitions:       200,
		MaxRecordBytes:      MiB,
		MaxWALBytes:         10 * GiB,
		MaxSlotIdle:         3 * Day,
	}
}

// Overrides sets some limits and leaves the others.
type Overrides struct {
	StorageBytes        *Size     `json:"storageBytes,omitempty"`
	WhenFull            *WhenFull `json:"whenFull,omitempty" enum:"pause,reclaim,drop-oldest"`
	ReclaimAfter        *Duration `json:"reclaimAfter,omitempty"`
	Retention           *Duration `json:"retention,omitempty"`
	WriteBytesPerSecond *Size     `json:"writeBytesPerSecond,omitempty"`
	ReadBytesPerSecond  *Size     `json:"readBytesPerSecond,omitempty"`
	MaxConnectors       *int      `json:"maxConnectors,omitempty"`
	MaxPartitions       *int      `json:"maxPartitions,omitempty"`
	MaxRecordBytes      *Size     `json:"maxRecordBytes,omitempty"`
	MaxWALBytes         *Size     `json:"maxWalBytes,omitempty"`
	MaxSlotIdle         *Duration `json:"maxSlotIdle,omitempty"`
}

// With returns l as overridden by o.
func (l Limits) With(o Overrides) Limits {
	return Limits{
		StorageBytes:        *cmp.Or(o.StorageBytes, &l.StorageBytes),
		WhenFull:            *cmp.Or(o.WhenFull, &l.WhenFull),
		ReclaimAfter:        *cmp.Or(o.ReclaimAfter, &l.ReclaimAfter),
		Retention:           *cmp.Or(o.Retention, &l.Retention),
		WriteBytesPerSecond: *cmp.Or(o.WriteBytesPerSecond, &l.WriteBytesPerSecond),
		ReadBytesPerSecond:  *cmp.Or(o.ReadBytesPerSecond, &l.ReadBytesPerSecond),
		MaxConnectors:       *cmp.Or(o.MaxConnectors, &l.MaxConnectors),
		MaxPartitions:       *cmp.Or(o.MaxPartitions, &l.MaxPartitions),
		MaxRecordBytes:      *cmp.Or(o.MaxRecordBytes, &l.MaxRecordBytes),
		MaxWALBytes:         *cmp.Or(o.MaxWALBytes, &l.MaxWALBytes),
		MaxSlotIdle:         *cmp.Or(o.MaxSlotIdle, &l.MaxSlotIdle),
	}
}

// The range of MaxRecordBytes.
const (
	LeastMaxRecordBytes = 4 * KiB
	MostMaxRecordBytes  = 16 * MiB
)

// Check returns the limits that are out of range, with prefix before each field's name.
func (o Overrides) Check(prefix string) field.Errors {
	var faults field.Errors
	within(&faults, prefix+"storageBytes", o.StorageBytes, MiB, PiB)
	if o.WhenFull != nil && !slices.Contains([]WhenFull{Pause, Reclaim, DropOldest}, *o.WhenFull) {
		faults.Add(prefix+"whenFull", "choose pause, reclaim or drop-oldest")
	}
	within(&faults, prefix+"reclaimAfter", o.ReclaimAfter, Duration(time.Second), 3650*Day)
	within(&faults, prefix+"retention", o.Retention, Duration(time.Minute), 3650*Day)
	within(&faults, prefix+"writeBytesPerSecond", o.WriteBytesPerSecond, 16*KiB, TiB)
	within(&faults, prefix+"readBytesPerSecond", o.ReadBytesPerSecond, 16*KiB, TiB)
	within(&faults, prefix+"maxConnectors", o.MaxConnectors, 0, 100_000)
	within(&faults, prefix+"maxPartitions", o.MaxPartitions, 0, 1_000_000)
	within(&faults, prefix+"maxRecordBytes", o.MaxRecordBytes, LeastMaxRecordBytes, MostMaxRecordBytes)
	within(&faults, prefix+"maxWalBytes", o.MaxWALBytes, MiB, PiB)
	within(&faults, prefix+"maxSlotIdle", o.MaxSlotIdle, Duration(5*time.Second), 3650*Day)
	return faults
}

func within[T cmp.Ordered](faults *field.Errors, name string, value *T, least, most T) {
	if value == nil {
		return
	}
	if *value < least || *value > most {
		faults.Add(name, "choose a value from %v to %v", least, most)
	}
}

// LimitsChange is a JSON merge patch of a tenant's overrides.
type LimitsChange struct {
	Set Overrides
	// Reset names, as JSON does, the limits that go back to the plan's value. In JSON they are null.
	Reset []string
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *LimitsChange) UnmarshalJSON(data []byte) error {
	var members map[string]*json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return err
	}
	maps.DeleteFunc(members, func(_ string, value *json.RawMessage) bool { return value != nil })
	c.Reset = slices.Sorted(maps.Keys(members))
	return json.Unmarshal(data, &c.Set)
}

// MarshalJSON implements json.Marshaler.
func (c LimitsChange) MarshalJSON() ([]byte, error) {
	set, err := json.Marshal(c.Set)
	if err != nil {
		return nil, err
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(set, &members); err != nil {
		return nil, err
	}
	for _, name := range c.Reset {
		members[name] = nil
	}
	return json.Marshal(members)
}

// TenantMayMake reports whether the change touches only the limits that are a tenant's own choice.
func (c LimitsChange) TenantMayMake() bool {
	setsOthers := c.Set != Overrides{WhenFull: c.Set.WhenFull, Retention: c.Set.Retention}
	resetsOthers := slices.ContainsFunc(c.Reset, func(name string) bool {
		return name != "whenFull" && name != "retention"
	})
	return !setsOthers && !resetsOthers
}

// DefaultPlan is the plan of a tenant for whom none is named. It always exists.
const DefaultPlan = "default"

// Plan is a named set of limits.
type Plan struct {
	Tagged
	Name   string    `json:"name" example:"gold"`
	Limits Overrides `json:"limits" required:"false" doc:"What it leaves out has Headgate's default."`
}
