package web

import (
	"cmp"
	"fmt"
	"strings"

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

// limitInWords spells out a duration, whose units are easily mistaken, and a policy.
func limitInWords(limit tenants.Typed) string {
	if strings.Contains(limit.Name, "Bytes") {
		return limit.Text
	}
	return limit.Meaning
}

// changesInWords says what the limits that differ from old mean now, like " Retention: 6 minutes."
func changesInWords(now, old tenants.Overrides) (sentences string) {
	_, limits := now.ChangeFrom(old)
	for _, limit := range limits {
		sentences += fmt.Sprintf(" %s: %s.", limitsInWords[limit.Name].label, cmp.Or(limit.Meaning, "the default"))
	}
	return sentences
}

func limitSettings(limits tenants.Overrides) (settings []setting) {
	for _, limit := range limits.Typed() {
		settings = append(settings, setting{limit.Name, limitsInWords[limit.Name].label, limit.Text})
	}
	return settings
}

const unitsHelp = "Write sizes like 1.5 GiB, and times like 30m (minutes), 12h, 7d or 2w."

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
