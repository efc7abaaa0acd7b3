package controlplane

import (
	"slices"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestChangeOfATenantReportsOnlyWhatItAlters(t *testing.T) {
	tenant := store.Tenant{Plan: "small", Networks: []string{"10.0.0.0/8"}}
	unchanged := tenants.Change{State: tenants.Active, Plan: "small"}
	if done := applySettings(&tenant, unchanged, store.Plan{Name: "small"}); len(done) > 0 {
		t.Errorf("the same settings give %q", done)
	}

	change := tenants.Change{State: tenants.Suspended, Plan: "large", Networks: &[]string{}}
	done := applySettings(&tenant, change, store.Plan{Name: "large"})
	want := []string{
		"Suspended the tenant.", "Moved the tenant to the plan large.", "Set the private networks to none.",
	}
	if !slices.Equal(done, want) || !tenant.Suspended || tenant.Plan != "large" || len(tenant.Networks) > 0 {
		t.Errorf("it says %q, and leaves %+v", done, tenant)
	}
}

func TestTenantETagIgnoresTheWorkflowsProgress(t *testing.T) {
	tenant := acmeTenant
	etag := tenantETag(tenant)
	tenant.Generation++
	tenant.Reason = "Kafka does not answer."
	if tenantETag(tenant) != etag {
		t.Error("progress has changed the ETag")
	}
	tenant.Suspended = true
	if tenantETag(tenant) == etag {
		t.Error("a suspension has not changed the ETag")
	}
}

func TestGraceIsADayUnlessChosenWithinBounds(t *testing.T) {
	if grace, err := graceOf(tenants.Rotation{}); err != nil || grace != 24*time.Hour {
		t.Errorf("the default is %s, %v", grace, err)
	}
	for grace, valid := range map[tenants.Duration]bool{0: true, maxGrace: true, maxGrace + 1: false, -1: false} {
		if _, err := graceOf(tenants.Rotation{Grace: &grace}); valid != (err == nil) {
			t.Errorf("%d gives %v", grace, err)
		}
	}
}
