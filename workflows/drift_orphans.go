package workflows

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// findOrphans alerts of each connector that was made after the moment to which the control database
// has been restored. Its checkpoint topic is all that is known of it, so only its owner can drop its slot.
func (a *driftActivities) findOrphans(ctx context.Context, active []store.Tenant) error {
	byPrivatePrefix := map[string]store.Tenant{}
	for _, t := range active {
		byPrivatePrefix[t.Namespace().PrivatePrefix()] = t
	}
	owners, err := a.checkpointsWithoutRows(ctx, byPrivatePrefix)
	if err != nil || len(owners) == 0 {
		return err
	}
	// The topic of a connector that has just been deleted can linger in a broker's list.
	suspects := slices.Collect(maps.Keys(owners))
	orphans, err := confirm(ctx, suspects, func(suspects []connectors.ID) ([]connectors.ID, error) {
		still, err := a.checkpointsWithoutRows(ctx, byPrivatePrefix)
		if err != nil {
			return nil, err
		}
		return slices.DeleteFunc(suspects, func(id connectors.ID) bool { return still[id].ID == "" }), nil
	})
	if err != nil {
		return err
	}
	var errs []error
	for _, id := range orphans {
		t := owners[id]
		entry := t.About(string(id)).Tell(tenants.SlotWarning,
			"Headgate's own database was restored to before a connector was made, and nobody runs that "+
				"connector. If its source is PostgreSQL, drop the slot and the publication %s there. "+
				"Then have the operator delete the topic %s and the connector's others.",
			id.ObjectName(), id.CheckpointTopic(t.Namespace()))
		errs = append(errs, a.store.Record(ctx, entry.AtMostEvery(time.Duration(tenants.Day))))
	}
	return errors.Join(errs...)
}

// checkpointsWithoutRows returns the tenant of each connector that has a checkpoint topic and no row.
func (a *driftActivities) checkpointsWithoutRows(
	ctx context.Context, byPrivatePrefix map[string]store.Tenant,
) (map[connectors.ID]store.Tenant, error) {
	topics, err := a.broker.TopicNames(ctx)
	if err != nil {
		return nil, fmt.Errorf("list topics: %w", err)
	}
	known, err := a.store.ConnectorIDs(ctx)
	if err != nil {
		return nil, fmt.Errorf("list connectors: %w", err)
	}
	slices.Sort(known)
	owners := map[connectors.ID]store.Tenant{}
	for _, topic := range topics {
		cut := strings.LastIndexByte(topic, '.') + 1
		t, private := byPrivatePrefix[topic[:cut]]
		if !private || topic == t.Namespace().SchemaTopic() {
			continue
		}
		id := connectors.ID(topic[cut:])
		if _, hasRow := slices.BinarySearch(known, id); !hasRow {
			owners[id] = t
		}
	}
	return owners, nil
}
