package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/headgate-cdc/headgate/internal/lib/egress"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// SetLimits changes a tenant's overrides of its plan, and returns all the limits in force.
func (s *Tenants) SetLimits(
	ctx context.Context, caller Caller, name string, change tenants.LimitsChange, ifMatch Precondition,
) (tenants.Limits, error) {
	t, err := findTenant(ctx, s.store, caller, Change, name)
	if err != nil {
		return tenants.Limits{}, err
	}
	if !caller.operator && !change.TenantMayMake() {
		return tenants.Limits{}, refuse(Forbidden,
			"A tenant may change only whenFull and retention. Ask the operator for the other limits.")
	}
	if err := change.Set.Check("").Err(); err != nil {
		return tenants.Limits{}, err
	}
	err = withTenantLock(ctx, s.store, t.ID, func(q *store.Queries, locked store.Tenant) (err error) {
		if err := ifMatch.requireOfTenant(locked); err != nil {
			return err
		}
		t, err = q.ChangeOverrides(ctx, change.Set, change.Reset, t.ID)
		if err != nil {
			return fmt.Errorf("save limits: %w", err)
		}
		return caller.record(ctx, q, t.Subject(), tenants.LimitsChanged, "Set %s.", change)
	})
	if err != nil {
		return tenants.Limits{}, err
	}
	s.signals.tenantChanged(ctx, t)
	return t.Limits(), nil
}

// Change suspends or reinstates a tenant, moves it to another plan, or sets what it is granted.
func (s *Tenants) Change(
	ctx context.Context, caller Caller, name string, change tenants.Change, ifMatch Precondition,
) (tenants.Tenant, error) {
	t, err := findTenant(ctx, s.store, caller, OperatorChange, name)
	if err != nil {
		return tenants.Tenant{}, err
	}
	if err := s.validateChange(change); err != nil {
		return tenants.Tenant{}, err
	}
	var affected []store.Connector
	err = s.store.InTransaction(ctx, func(q *store.Queries) (err error) {
		// The plan is locked before the tenant, since a change of the plan locks them in that order.
		var plan store.Plan
		if change.Plan != "" {
			plan, err = findRequestedPlan(ctx, q, change.Plan)
			if err != nil {
				return err
			}
		}
		t, err = lockTenant(ctx, q, t.ID)
		if err != nil {
			return err
		}
		if err := ifMatch.requireOfTenant(t); err != nil {
			return err
		}
		done, err := s.applyChange(ctx, q, &t, change, plan)
		if err != nil || len(done) == 0 {
			return err
		}
		t, affected, err = saveTenant(ctx, q, t)
		if err != nil {
			return err
		}
		return caller.record(ctx, q, t.Subject(), tenants.TenantChanged, "%s", strings.Join(done, " "))
	})
	if err != nil {
		return tenants.Tenant{}, err
	}
	s.signals.tenantChanged(ctx, t, affected...)
	return s.describe(ctx, t)
}

func (s *Tenants) validateChange(change tenants.Change) error {
	var faults field.Errors
	if change.GroupPrefixes != nil {
		checkPrefixes(&faults, "groupPrefixes", *change.GroupPrefixes)
	}
	if change.TopicPrefixes != nil {
		checkPrefixes(&faults, "topicPrefixes", *change.TopicPrefixes)
	}
	if change.Networks != nil {
		_, err := egress.NewGuard(*change.Networks...)
		faults.Check("networks", err)
	}
	if change.KafkaWriter != nil && s.users.checkSupplied(&faults, "kafkaWriter", true) {
		s.users.checkLogin(&faults, "kafkaWriter", *change.KafkaWriter)
	}
	return faults.Err()
}

func checkPrefixes(faults *field.Errors, name string, prefixes []string) {
	for i, prefix := range prefixes {
		if err := tenants.CheckKafkaName(prefix); err != nil {
			faults.Add(fmt.Sprintf("%s[%d]", name, i), "%s, which %.60q does not", err, prefix)
		}
	}
}

// applyChange changes t in memory and stores any writer that the change supplies.
// It returns a sentence for each thing that it did.
func (s *Tenants) applyChange(
	ctx context.Context, q *store.Queries, t *store.Tenant, change tenants.Change, plan store.Plan,
) ([]string, error) {
	done := applySettings(t, change, plan)
	if change.GroupPrefixes != nil || change.TopicPrefixes != nil {
		if err := requireOwnPrefixes(ctx, q, *t); err != nil {
			return nil, err
		}
	}
	writer := change.KafkaWriter
	if writer == nil {
		return done, nil
	}
	if _, err := s.users.insert(ctx, q, *t, tenants.Writer, firstName, writer); err != nil {
		return nil, err
	}
	if err := q.ExpireUnreadyWriters(ctx, t.ID, writer.Username); err != nil {
		return nil, fmt.Errorf("expire writers: %w", err)
	}
	return append(done, fmt.Sprintf("Supplied the Kafka writer %s.", writer.Username)), nil
}

// applySettings is the part of applyChange that needs no query. plan is the one that the change names, if any.
func applySettings(t *store.Tenant, change tenants.Change, plan store.Plan) (done []string) {
	switch {
	case change.State == tenants.Suspended && !t.Suspended:
		t.Suspended = true
		done = append(done, "Suspended the tenant.")
	case change.State == tenants.Active && t.Suspended:
		t.Suspended = false
		done = append(done, "Reinstated the tenant.")
	}
	if change.Plan != "" && plan.Name != t.Plan {
		t.Plan = plan.Name
		t.PlanLimits = plan.Limits
		done = append(done, fmt.Sprintf("Moved the tenant to the plan %s.", plan.Name))
	}
	if change.Networks != nil {
		t.Networks = *change.Networks
		done = append(done, describeListChange("private networks", t.Networks))
	}
	if change.GroupPrefixes != nil {
		t.GroupPrefixes = *change.GroupPrefixes
		done = append(done, describeListChange("other group prefixes", t.GroupPrefixes))
	}
	if change.TopicPrefixes != nil {
		t.TopicPrefixes = *change.TopicPrefixes
		done = append(done, describeListChange("other topic prefixes", t.TopicPrefixes))
	}
	return done
}

func describeListChange(what string, list []string) string {
	return fmt.Sprintf("Set the %s to %s.", what, cmp.Or(strings.Join(list, ", "), "none"))
}

// saveTenant stores a tenant's settings. It returns the saved row, and the connectors that this suspends or reinstates.
func saveTenant(ctx context.Context, q *store.Queries, t store.Tenant) (store.Tenant, []store.Connector, error) {
	saved, err := q.UpdateTenant(ctx, store.UpdateTenantParams{
		ID:            t.ID,
		Suspended:     t.Suspended,
		Plan:          t.Plan,
		PlanLimits:    t.PlanLimits,
		GroupPrefixes: t.GroupPrefixes,
		TopicPrefixes: t.TopicPrefixes,
		Networks:      t.Networks,
	})
	if err != nil {
		return t, nil, fmt.Errorf("update tenant: %w", err)
	}
	affected, err := q.SuspendConnectors(ctx, saved.ID, saved.Suspended)
	if err != nil {
		return t, nil, fmt.Errorf("suspend connectors: %w", err)
	}
	return saved, affected, nil
}
