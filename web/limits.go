package web

import (
	"cmp"

	"github.com/headgate-cdc/headgate/tenants"
)

// limitWords is a limit for people.
type limitWords struct{ label, help string }

var limitsInWords = map[string]limitWords{
	"storageBytes":        {"Storage", "What the topics may take on the brokers' disks."},
	"whenFull":            {"When storage is full", "Pausing loses nothing. Deleting the oldest records loses unread ones too."},
	"reclaimAfter":        {"Reclaim after", "How old a read record must be before it is deleted for room."},
	"retention":           {"Retention", "Older records are deleted, read or not."},
	"writeBytesPerSecond": {"Write rate", "Per second, for all connectors together."},
	"readBytesPerSecond":  {"Read rate", "Per second, for all consumers together."},
	"maxConnectors":       {"Connectors", "How many there may be."},
	"maxPartitions":       {"Partitions", "Of all topics, kept ones included."},
	"maxRecordBytes":      {"Largest record", "A larger one blocks its connector, or is dead-lettered."},
	"maxWalBytes":         {"WAL for a slot", "Past this the slot is dropped, and its connector needs a new copy."},
	"maxSlotIdle":         {"Idle time for a slot", "A slot that nobody drains for this long is dropped too."},
}

var whenFullWords = map[tenants.WhenFull]string{
	tenants.Pause: "pause the streams", tenants.Reclaim: "delete what has been read, then pause", tenants.DropOldest: "delete the oldest records",
}

func limitInWords(limit tenants.Typed) string {
	return cmp.Or(whenFullWords[tenants.WhenFull(limit.Text)], limit.Text)
}

func tenantMaySet(name string) bool {
	return tenants.LimitsChange{Reset: []string{name}}.TenantMayMake()
}

// readLimits reads the limitFields that a person has changed, or with all set, every one.
func (v *visit) readLimits(all bool) (tenants.LimitsChange, error) {
	var limits []tenants.Typed
	for _, limit := range (tenants.Overrides{}).Typed() {
		if limit.Text = v.text(limit.Name); all || v.changed(limit.Name) {
			limits = append(limits, limit)
		}
	}
	return tenants.ReadLimits(limits...)
}
