package controlplane

import (
	"cmp"
	"context"
	"math"
	"strconv"

	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Activity lists a page of a tenant's activity, newest first, and returns the next page's After.
func (s *Service) Activity(ctx context.Context, caller Caller, tenant string, r Range) ([]tenants.Activity, string, error) {
	t, err := s.tenant(ctx, caller, Read, tenant)
	if err != nil {
		return nil, "", err
	}
	return activityPage(r, func(before int64, limit int32) ([]store.Activity, error) {
		return s.Store.TenantActivity(ctx, t.ID, before, limit)
	})
}

// AllActivity is Activity for every tenant and for the operator.
func (s *Service) AllActivity(ctx context.Context, caller Caller, r Range) ([]tenants.Activity, string, error) {
	if err := caller.May(Oversee, ""); err != nil {
		return nil, "", err
	}
	return activityPage(r, func(before int64, limit int32) ([]store.Activity, error) {
		return s.Store.AllActivity(ctx, before, limit)
	})
}

func activityPage(r Range, fetch func(before int64, limit int32) ([]store.Activity, error)) ([]tenants.Activity, string, error) {
	rows, next, err := fetchPage(r, func(after string, limit int32) ([]store.Activity, error) {
		before, err := strconv.ParseInt(cmp.Or(after, strconv.Itoa(math.MaxInt64)), 10, 64)
		if err != nil {
			return nil, errCursor
		}
		return fetch(before, limit)
	}, func(a store.Activity) string { return strconv.FormatInt(a.ID, 10) })
	return each(rows, store.Activity.Shown), next, err
}

// onlyIf is for the words of an entry that not every one has.
func onlyIf(holds bool, words string) string {
	if holds {
		return words
	}
	return ""
}
