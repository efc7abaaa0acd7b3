package controlplane

import (
	"maps"
	"testing"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/debezium"
)

func shopConfig(changes debezium.Config) debezium.Config {
	config := debezium.Config{
		"name":               "shop",
		"connector.class":    string(debezium.Postgres),
		"topic.prefix":       "acme.shop",
		"database.hostname":  "db.example.com",
		"database.user":      "cdc",
		"database.dbname":    "shop",
		"table.include.list": "public.orders",
	}
	maps.Copy(config, changes)
	return config
}

// takenOver is a connector that was made from shopConfig, and found Debezium's slot on the source.
func takenOver() Configured {
	conversion := debezium.Convert(shopConfig(nil))
	conversion.TakeOver(&connectors.Offset{LSN: 7})
	return Configured{Connector: connectors.Connector{Spec: conversion.Spec}, Config: shopConfig(nil)}
}

func TestChangedConfigKeepsWhatWasTakenOver(t *testing.T) {
	old := takenOver()
	spec, err := convertChange(shopConfig(debezium.Config{"table.include.list": "public.orders,public.users"}), old)
	if err != nil {
		t.Fatal(err)
	}
	if len(spec.Tables) != 2 {
		t.Errorf("the tables are %v", spec.Tables)
	}
	if spec.Source.Slot != "debezium" || spec.Source.Offset == nil || spec.Snapshot != old.Snapshot {
		t.Errorf("the source is %+v, and the snapshot %+v", spec.Source, spec.Snapshot)
	}
}

func TestConfigCannotMoveToAnotherSlot(t *testing.T) {
	if _, err := convertChange(shopConfig(debezium.Config{"slot.name": "other"}), takenOver()); err == nil {
		t.Error("it was accepted")
	}
}

func TestConfigCannotReplaceASpec(t *testing.T) {
	row := streamingRow()
	row.Spec.Source.URL = "postgres://cdc@db.example.com/shop"
	old := configured(row, connectors.Connector{Spec: row.Spec})
	if got := old.Config["database.hostname"]; got != "db.example.com" {
		t.Errorf("the outline has the host %q", got)
	}
	if _, err := convertChange(shopConfig(nil), old); err == nil {
		t.Error("it was accepted, and would have dropped the spec's masks")
	}
}
