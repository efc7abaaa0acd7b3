package controlplane

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Activity reads the log of what was done, by whom, and of the alerts that were raised.
type Activity struct {
	store *store.Store
}

// List returns a page of a tenant's activity, newest first, and the next page's After.
func (a *Activity) List(
	ctx context.Context, caller Caller, tenant string, page Page,
) ([]tenants.Activity, string, error) {
	t, err := findTenant(ctx, a.store, caller, Read, tenant)
	if err != nil {
		return nil, "", err
	}
	return activityPage(page, func(beforeID int64, limit int32) ([]store.Activity, error) {
		return a.store.TenantActivity(ctx, t.ID, beforeID, limit)
	})
}

// ListAll is List for the activity of every tenant and of the operator.
func (a *Activity) ListAll(ctx context.Context, caller Caller, page Page) ([]tenants.Activity, string, error) {
	if err := caller.May(OperatorRead, ""); err != nil {
		return nil, "", err
	}
	return activityPage(page, func(beforeID int64, limit int32) ([]store.Activity, error) {
		return a.store.AllActivity(ctx, beforeID, limit)
	})
}

func activityPage(
	page Page, query func(beforeID int64, limit int32) ([]store.Activity, error),
) ([]tenants.Activity, string, error) {
	fetch := func(after string, limit int32) ([]store.Activity, error) {
		if after == "" {
			return query(math.MaxInt64, limit)
		}
		beforeID, err := strconv.ParseInt(after, 10, 64)
		if err != nil {
			return nil, errCursor
		}
		return query(beforeID, limit)
	}
	rows, next, err := fetchPage(page, fetch, func(a store.Activity) string { return strconv.FormatInt(a.ID, 10) })
	if err != nil {
		return nil, "", err
	}
	return convertAll(rows, store.Activity.Shown), next, nil
}

// auditRowData tells a tenant, at most once an hour, that an operator has looked at its row data.
// It does nothing for a caller who is no operator.
func auditRowData(ctx context.Context, db *store.Store, caller Caller, subject store.Subject, what string) error {
	if !caller.operator {
		return nil
	}
	entry := caller.entry(subject, tenants.RowDataSeen, "%s", what).AtMostEvery(time.Hour)
	if err := db.Record(ctx, entry); err != nil {
		return fmt.Errorf("audit row access: %w", err)
	}
	return nil
}

// onlyIf returns an optional part of an entry's message, or "" if the condition does not hold.
func onlyIf(condition bool, words string) string {
	if condition {
		return words
	}
	return ""
}

// operatorSubject is the subject of the entries that concern no tenant. Its TenantID is empty.
var operatorSubject = store.Subject{}
