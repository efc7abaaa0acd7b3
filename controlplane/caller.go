package controlplane

import (
	"context"
	"fmt"

	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// Caller is who makes a request. Only [Auth] and [Sessions] make one, and the zero Caller may do nothing.
type Caller struct {
	operator   bool
	tenant     tenants.ID
	tenantName string
	keyName    string
	readOnly   bool
	suspended  bool
	otherRoles []string
	// reauthenticate lets a long request find out that its key or session has ended.
	// It is nil for the key in the server's settings, which cannot end.
	reauthenticate func(context.Context) (Caller, error)
}

// Action is a class of requests, for deciding who may make them.
type Action int

// The actions.
const (
	// Read is reading anything but row data.
	Read Action = iota
	// Protect is a change that even a suspended tenant may make, to spare its database or end a leak:
	// pausing, deleting and revoking.
	Protect
	// Change is any other change that a tenant may make.
	Change
	// ReadRows is reading row data. A read-only key is meant for monitoring, and may not.
	ReadRows
	// OperatorRead is reading what only the operator may see.
	OperatorRead
	// OperatorChange is a change that only the operator may make.
	OperatorChange
)

// May returns an error unless the caller may take an action on the named tenant. The name is empty for an action
// that concerns no tenant. Another tenant is reported as not found, just as if it did not exist.
func (c Caller) May(action Action, tenant string) error {
	anonymous := c.tenant == ""
	otherTenant := tenant != "" && tenant != c.tenantName
	if !c.operator && (anonymous || otherTenant) {
		return tenantNotFound(tenant)
	}
	switch {
	case !c.operator && (action == OperatorRead || action == OperatorChange):
		return refuse(Forbidden, "Only the operator may do this. Use an operator's key.")
	case c.readOnly && action == ReadRows:
		return refuse(Forbidden, "A read-only key may not see row data. Use another.")
	case c.readOnly && action != Read && action != OperatorRead:
		return refuse(Forbidden, "This key is read-only. Use another to make changes.")
	case c.suspended && (action == Change || action == ReadRows):
		return refuse(Forbidden, "The tenant is suspended, and can only read, pause, delete and revoke. "+
			"Ask the operator to reinstate it.")
	}
	return nil
}

// Identity says who the caller is.
func (c Caller) Identity() tenants.Identity {
	return tenants.Identity{
		Operator:  c.operator,
		Tenant:    c.tenantName,
		Key:       c.keyName,
		ReadOnly:  c.readOnly,
		Suspended: c.suspended,
	}
}

// OtherRoles lists the other tenants for which a person may act. The empty name stands for the operator.
func (c Caller) OtherRoles() []string { return c.otherRoles }

// actor is the caller's name in logs and in the activity.
func (c Caller) actor() string {
	if c.operator {
		return "operator/" + c.keyName
	}
	return "tenant/" + c.keyName
}

// entry returns an activity entry for something that the caller has done.
func (c Caller) entry(subject store.Subject, kind tenants.Kind, format string, args ...any) store.Entry {
	entry := subject.Tell(kind, format, args...)
	entry.Actor = c.actor()
	return entry
}

// record adds something that the caller has done to the activity.
func (c Caller) record(
	ctx context.Context, q *store.Queries, subject store.Subject, kind tenants.Kind, format string, args ...any,
) error {
	if err := q.Record(ctx, c.entry(subject, kind, format, args...)); err != nil {
		return fmt.Errorf("record activity: %w", err)
	}
	return nil
}
