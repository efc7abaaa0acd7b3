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

// SetLimits changes a tenant's overrides, and returns all the limits in force.
func (s *Service) SetLimits(ctx context.Context, caller Caller, name string, change tenants.LimitsChange, ifMatch Precondition) (tenants.Limits, error) {
	t, err := s.tenant(ctx, caller, Change, name)
	if err != nil {
		return tenants.Limits{}, err
	}
	if !caller.operator && !change.TenantMayMake() {
		return tenants.Limits{}, refuse(Forbidden, "A tenant may change only whenFull and retention. Ask the operator for the other limits.")
	}
	if err := change.Set.Check("").Err(); err != nil {
		return tenants.Limits{}, err
	}
	if err := s.changeTenant(ctx, t.ID, func(q *store.Queries, locked store.Tenant) (err error) {
		if err := ifMatch.requireOfTenant(locked); err != nil {
			return err
		}
		if t, err = q.ChangeOverrides(ctx, change.Set, change.Reset, t.ID); err != nil {
			return err
		}
		return q.Record(ctx, caller.did(t.Subject(), tenants.LimitsChanged, "Set %s.", change))
	}); err != nil {
		return tenants.Limits{}, err
	}
	s.signal(ctx, &t)
	return t.Limits(), nil
}

// ChangeTenant suspends or reinstates a tenant, moves it to another plan, or sets what it is granted.
func (s *Service) ChangeTenant(ctx context.Context, caller Caller, name string, change tenants.Change, ifMatch Precondition) (tenants.Tenant, error) {
	t, err := s.tenant(ctx, caller, Operate, name)
	if err == nil {
		err = s.checkChange(change)
	}
	if err != nil {
		return tenants.Tenant{}, err
	}
	var stopped []store.Connector
	if err := s.Store.InTransaction(ctx, func(q *store.Queries) (err error) {
		var plan store.Plan
		if change.Plan != "" { // before the tenant's row, in the order in which a change of the plan locks them
			if plan, err = planToJoin(ctx, q, change.Plan); err != nil {
				return err
			}
		}
		if t, err = lockTenant(ctx, q, t.ID); err != nil {
			return err
		}
		if err := ifMatch.requireOfTenant(t); err != nil {
			return err
		}
		done, err := s.applyChange(ctx, q, &t, change, plan)
		if err != nil || len(done) == 0 {
			return err
		}
		if t, err = q.UpdateTenant(ctx, store.UpdateTenantParams{
			ID: t.ID, Suspended: t.Suspended, Plan: t.Plan, PlanLimits: t.PlanLimits, GroupPrefixes: t.GroupPrefixes, TopicPrefixes: t.TopicPrefixes, Networks: t.Networks,
		}); err != nil {
			return err
		}
		if stopped, err = q.SuspendConnectors(ctx, t.ID, t.Suspended); err != nil {
			return err
		}
		return q.Record(ctx, caller.did(t.Subject(), tenants.TenantChanged, "%s", strings.Join(done, " ")))
	}); err != nil {
		return tenants.Tenant{}, err
	}
	s.signal(ctx, &t, stopped...)
	return s.showTenant(ctx, t)
}

func (s *Service) checkChange(change tenants.Change) error {
	var faults field.Errors
	for i, prefix := range *cmp.Or(change.GroupPrefixes, &[]string{}) {
		faults.Check(fmt.Sprintf("groupPrefixes[%d]", i), checkPrefix(prefix))
	}
	for i, prefix := range *cmp.Or(change.TopicPrefixes, &[]string{}) {
		faults.Check(fmt.Sprintf("topicPrefixes[%d]", i), checkPrefix(prefix))
	}
	if change.Networks != nil {
		_, err := egress.NewGuard(*change.Networks...)
		faults.Check("networks", err)
	}
	if change.KafkaWriter != nil && s.checkSupplied(&faults, "kafkaWriter", true) {
		s.checkLogin(&faults, "kafkaWriter", *change.KafkaWriter)
	}
	return faults.Err()
}

func checkPrefix(prefix string) error {
	if err := tenants.CheckKafkaName(prefix); err != nil {
		return fmt.Errorf("%w, which %.60q does not", err, prefix)
	}
	return nil
}

// applyChange changes t, and returns a sentence for each thing that it did.
func (s *Service) applyChange(ctx context.Context, q *store.Queries, t *store.Tenant, change tenants.Change, plan store.Plan) (done []string, err error) {
	switch {
	case change.State == tenants.Suspended && !t.Suspended:
		t.Suspended, done = true, append(done, "Suspended the tenant.")
	case change.State == tenants.Active && t.Suspended:
		t.Suspended, done = false, append(done, "Reinstated the tenant.")
	}
	if change.Plan != "" && plan.Name != t.Plan {
		t.Plan, t.PlanLimits, done = plan.Name, plan.Limits, append(done, fmt.Sprintf("Moved the tenant to the plan %s.", plan.Name))
	}
	if change.Networks != nil {
		t.Networks = *change.Networks
		done = append(done, setList("private networks", t.Networks))
	}
	if change.GroupPrefixes != nil {
		t.GroupPrefixes = *change.GroupPrefixes
		done = append(done, setList("other group prefixes", t.GroupPrefixes))
	}
	if change.TopicPrefixes != nil {
		t.TopicPrefixes = *change.TopicPrefixes
		done = append(done, setList("other topic prefixes", t.TopicPrefixes))
	}
	if change.GroupPrefixes != nil || change.TopicPrefixes != nil {
		err = requireOwnPrefixes(ctx, q, *t)
	}
	if login := change.KafkaWriter; login != nil && err == nil {
		if _, err = s.insertUser(ctx, q, *t, tenants.Writer, firstName, login); err == nil {
			err = q.ExpireUnreadyWriters(ctx, t.ID, login.Username)
		}
		done = append(done, fmt.Sprintf("Supplied the Kafka writer %s.", login.Username))
	}
	return done, err
}

func setList(what string, list []string) string {
	return fmt.Sprintf("Set the %s to %s.", what, cmp.Or(strings.Join(list, ", "), "none"))
}
