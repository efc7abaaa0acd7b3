package controlplane

import (
	"context"
	"slices"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/adapters"
	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/internal/store"
)

const sourceLookupTimeout = 15 * time.Second

// convertNew returns the spec for a config that names no existing connector. As Debezium would, the spec takes over
// the config's slot if the source has it, and uses an existing publication that the config names.
func (s *Configs) convertNew(
	ctx context.Context, caller Caller, tenant string, config debezium.Config,
) (connectors.Spec, error) {
	t, err := findTenant(ctx, s.store, caller, Change, tenant)
	if err != nil {
		return connectors.Spec{}, err
	}
	conversion := debezium.Convert(config)
	if err := conversion.Err(); err != nil {
		return connectors.Spec{}, err
	}
	if conversion.Class.ReadsBinlog() {
		return conversion.Spec, nil // Only an offset makes it a takeover, and that is given later.
	}
	existing, err := s.preflight.findSourceObjects(ctx, caller, t, conversion)
	if err != nil {
		return connectors.Spec{}, err
	}
	if existing.publication && conversion.NamesPublication {
		conversion.UsePublication()
	}
	configuredMode := conversion.Spec.WithDefaults().Snapshot.Mode
	if !existing.slot || configuredMode == connectors.SnapshotOnly {
		return conversion.Spec, nil
	}

	// Taking over a slot turns the snapshot off. But a slot for which no topic exists has only been created ahead of
	// time, and nothing has been sent from it, so the snapshot is still needed.
	conversion.TakeOver(nil)
	checked, err := s.preflight.runForNew(ctx, caller, t, conversion.Spec.WithDefaults())
	if err != nil {
		return connectors.Spec{}, err
	}
	if !hasForeignTopics(t, checked) {
		conversion.Spec.Snapshot.Mode = configuredMode
	}
	return conversion.Spec, nil
}

// hasForeignTopics reports whether Kafka has topics for the spec's tables that Headgate did not make.
func hasForeignTopics(t store.Tenant, checked checkedSpec) bool {
	foreign := map[string]bool{}
	for name := range checked.found.Existing {
		foreign[name] = true
	}
	for _, topic := range checked.held.Topics {
		delete(foreign, topic.Name)
	}
	naming := connectors.Naming{Namespace: t.Namespace(), Spec: checked.spec}
	routingOf := naming.Routings()
	return slices.ContainsFunc(checked.found.Tables, func(table source.SelectedTable) bool {
		topic := routingOf(connectors.Route{Topic: naming.PlainTopic(table.Name)}).Topic
		if topic == "" {
			// Transforms choose a topic for each record, so any topic may be this table's.
			return len(foreign) > 0
		}
		return foreign[topic]
	})
}

// sourceObjects says which of a config's objects the source already has.
type sourceObjects struct{ slot, publication bool }

func (p *preflight) findSourceObjects(
	ctx context.Context, caller Caller, t store.Tenant, conversion debezium.Conversion,
) (sourceObjects, error) {
	var existing sourceObjects
	err := p.throttle.dial(ctx, caller, t.ID, func() error {
		src := conversion.Spec.Source
		admin, err := adapters.For(src).OpenAdmin(src, p.guard.With(t.Networks).DialContext)
		if err != nil {
			return err
		}
		defer admin.Close()
		ctx, cancel := context.WithTimeout(ctx, sourceLookupTimeout)
		defer cancel()

		existing.slot, err = admin.Exists(ctx, source.Object{Kind: source.SlotObject, Name: conversion.Slot})
		if err != nil {
			return unreachableSource(err)
		}
		publication := source.Object{Kind: source.PublicationObject, Name: conversion.Publication}
		existing.publication, err = admin.Exists(ctx, publication)
		if err != nil {
			return unreachableSource(err)
		}
		return nil
	})
	return existing, err
}

func unreachableSource(err error) error {
	_, reason := connectors.Explain(err)
	return field.Invalid("database.hostname", "%s", reason)
}

// convertChange returns the spec for a config that is to replace a connector's.
// The spec keeps what convertNew decided from the source: the slot, the publication and the snapshot mode.
func convertChange(config debezium.Config, old Configured) (connectors.Spec, error) {
	conversion := debezium.Convert(config)
	before := debezium.Convert(old.Config)
	if old.isFromSpec() {
		// A config would drop the spec's masks and filters. The conversion of the outline refuses it for that reason.
		return conversion.Spec, before.Err()
	}
	if conversion.Err() == nil {
		if faults := config.Unchangeable(old.Config); faults != nil {
			return connectors.Spec{}, faults
		}
	}
	conversion.Spec.Source.Slot = old.Source.Slot
	conversion.Spec.Source.Offset = old.Source.Offset
	if old.Source.Publication == "" {
		conversion.MakePublication()
	} else {
		conversion.UsePublication()
	}
	if conversion.Spec.Snapshot == before.Spec.Snapshot {
		conversion.Spec.Snapshot = old.Snapshot
	}
	return conversion.Spec, conversion.Err()
}
