package tenants

import (
	"strings"
	"testing"
)

func TestTypedLimitIsReadInOneWayOrRefused(t *testing.T) {
	for limit, want := range map[[2]string]string{
		{"storageBytes", "1.5 GiB"}:   "1.5 GiB (1,610,612,736 bytes)",
		{"storageBytes", "0.125 GB"}:  "(125,000,000 bytes)",
		{"storageBytes", "1,5 GiB"}:   "decimals or thousands",
		{"storageBytes", "1,500 MB"}:  "decimals or thousands",
		{"storageBytes", "1.500 MB"}:  "decimals or thousands",
		{"storageBytes", "2000000.5"}: "whole number of bytes",
		{"storageBytes", "1 500 MB"}:  "write it like",
		{"retention", "6m"}:           "6 minutes",
		{"retention", "2w1d12h"}:      "15 days 12 hours",
		{"retention", "2592001s"}:     "30 days 1 second",
		{"retention", "6M"}:           "months and years in days",
		{"retention", "1y"}:           "months and years in days",
		{"retention", "7d-5h"}:        "write it like",
		{"retention", "999w2562047h"}: "write it like",
		{"retention", "7"}:            "write it like",
		{"maxConnectors", "1,000"}:    "write it like 10",
	} {
		change, err := ReadLimits(Typed{Name: limit[0], Text: limit[1]})
		var got string
		if _, read := change.Set.ChangeFrom(Overrides{}); err == nil {
			got = read[0].Meaning
		} else {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %q", limit, got, want)
		}
	}
}

func tenantWith(plan string, own Overrides) Tenant {
	return Tenant{Plan: plan, Overrides: own, Inherited: DefaultLimits(), Limits: DefaultLimits().With(own)}
}

func TestOnlyAChangeThatCanLoseDataHasLosses(t *testing.T) {
	long, dropping := Overrides{Retention: new(30 * Day)}, Overrides{WhenFull: new(DropOldest)}
	brief := Plan{Name: "a", Limits: Overrides{Retention: new(Day)}}
	small := Plan{Name: "a", Limits: Overrides{StorageBytes: new(GiB)}}
	for name, c := range map[string]struct {
		losses []string
		want   string
	}{
		"a longer retention": {tenantWith("", Overrides{}).LossesOf(LimitsChange{Set: long}), ""},
		"back to the plan's": {
			tenantWith("", long).LossesOf(LimitsChange{Reset: []string{"retention"}}),
			"from 30 days to 7 days",
		},
		"less storage, pausing": {
			tenantWith("", long).LossesOf(LimitsChange{Set: Overrides{StorageBytes: new(GiB)}}),
			"",
		},
		"a policy that deletes": {tenantWith("", long).LossesOf(LimitsChange{Set: dropping}), "oldest records"},
		"a shorter idle time": {
			tenantWith("", long).LossesOf(LimitsChange{Set: Overrides{MaxSlotIdle: new(Day)}}),
			"idle slot",
		},
		"a plan that is overridden": {brief.Losses([]Tenant{tenantWith("a", long), tenantWith("b", Overrides{})}), ""},
		"a plan with less storage":  {small.Losses([]Tenant{tenantWith("a", dropping)}), "deleted to fit"},
	} {
		if got := strings.Join(c.losses, " "); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
