package web

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/headgate-cdc/headgate/tenants"
)

// limitLabel is what the console calls a limit, and the help under its field.
type limitLabel struct{ label, help string }

var limitLabels = map[string]limitLabel{
	"storageBytes": {"Storage", "What the topics may take on the brokers' disks."},
	"whenFull": {
		"When storage is full",
		"Pausing loses nothing. Deleting the oldest records loses unread ones too.",
	},
	"reclaimAfter":        {"Reclaim after", "How old a read record must be before it is deleted for room."},
	"retention":           {"Retention", "Older records are deleted, read or not."},
	"writeBytesPerSecond": {"Write rate", "Per second, for all connectors together."},
	"readBytesPerSecond":  {"Read rate", "Per second, for all consumers together."},
	"maxConnectors":       {"Connectors", "How many the tenant may have."},
	"maxPartitions":       {"Partitions", "In all topics, including those kept from deleted connectors."},
	"maxRecordBytes":      {"Largest record", "A larger one blocks its connector, or is dead-lettered."},
	"maxWalBytes":         {"WAL for a slot", "Past this the slot is dropped, and its tables need a new snapshot."},
	"maxSlotIdle":         {"Idle time for a slot", "A slot that is not read for this long is dropped too."},
}

// limitInWords returns a size as it is typed. It spells out a policy, and a duration, whose units are easily mistaken.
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
		sentences += fmt.Sprintf(" %s: %s.", limitLabels[limit.Name].label, cmp.Or(limit.Meaning, "the default"))
	}
	return sentences
}

func limitSettings(limits tenants.Overrides) (settings []setting) {
	for _, limit := range limits.Typed() {
		settings = append(settings, setting{limit.Name, limitLabels[limit.Name].label, limit.Text})
	}
	return settings
}

const unitsHelp = "Write sizes like 1.5 GiB, and times like 30m (minutes), 12h, 7d or 2w."

func tenantMaySet(name string) bool {
	return tenants.LimitsChange{Reset: []string{name}}.TenantMayMake()
}

// readAllLimits reads every limitField of a form.
func readAllLimits(r *request) (tenants.LimitsChange, error) {
	return readLimits(r, func(string) bool { return true })
}

// readChangedLimits reads only the limitFields that a person has edited.
func readChangedLimits(r *request) (tenants.LimitsChange, error) { return readLimits(r, r.changed) }

func readLimits(r *request, wanted func(name string) bool) (tenants.LimitsChange, error) {
	var limits []tenants.Typed
	for _, limit := range (tenants.Overrides{}).Typed() {
		if wanted(limit.Name) {
			limit.Text = r.text(limit.Name)
			limits = append(limits, limit)
		}
	}
	return tenants.ReadLimits(limits...)
}
