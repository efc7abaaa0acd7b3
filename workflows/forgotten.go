package workflows

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
)

// findForgotten tells of each connector that was made after the moment to which the control database
// has been restored. Its checkpoint is all that is known of it, so only its owner can drop its slot.
func (a *Activities) findForgotten(ctx context.Context, rows []store.Tenant) error {
	owners := map[string]store.Tenant{}
	for _, t := range rows {
		owners[t.Namespace().PrivatePrefix()] = t
	}
	found, err := a.checkpointsWithoutRows(ctx, owners)
	if err != nil || len(found) == 0 {
		return err
	}
	// One that has just been deleted can linger in a broker's list.
	forgotten, err := lasting(ctx, slices.Collect(maps.Keys(found)), func(suspects []connectors.ID) ([]connectors.ID, error) {
		now, err := a.checkpointsWithoutRows(ctx, owners)
		return slices.DeleteFunc(suspects, func(id connectors.ID) bool { return now[id].ID == "" }), err
	})
	for _, id := range forgotten {
		t := found[id]
		err = errors.Join(err, a.Store.Record(ctx, t.About(string(id)).Tell(tenants.SlotWarning,
			"Headgate's own database was restored to before a connector was made, and nobody reads that connector's slot. Drop the slot and the publication %s on its source, "+
				"and have the operator delete the topic %s and the connector's others.", id.ObjectName(), id.CheckpointTopic(t.Namespace())).AtMostEvery(time.Duration(tenants.Day))))
	}
	return err
}

// checkpointsWithoutRows takes tenants by their private prefixes.
func (a *Activities) checkpointsWithoutRows(ctx context.Context, owners map[string]store.Tenant) (map[connectors.ID]store.Tenant, error) {
	topics, err := a.Broker.TopicNames(ctx)
	if err != nil {
		return nil, err
	}
	ids, err := a.Store.ConnectorIDs(ctx)
	slices.Sort(ids)
	found := map[connectors.ID]store.Tenant{}
	for _, topic := range topics {
		cut := strings.LastIndexByte(topic, '.') + 1
		t, owned := owners[topic[:cut]]
		if _, known := slices.BinarySearch(ids, connectors.ID(topic[cut:])); owned && !known && topic != t.Namespace().SchemaTopic() {
			found[connectors.ID(topic[cut:])] = t
		}
	}
	return found, err
}
