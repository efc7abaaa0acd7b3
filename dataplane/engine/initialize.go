package engine

import (
	"context"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/source"
	"github.com/headgate-cdc/headgate/tenants"
)

// Route sends a table's records to a topic.
type Route struct {
	TableOID uint32
	Table    connectors.TableName
	Topic    format.Topic
}

// Beginning is what a connector starts an epoch with.
type Beginning struct {
	Routes []Route
	// Copy has the tables' rows sent first.
	Copy bool
	// Written is what earlier epochs wrote.
	Written tenants.Written
}

// Initialize writes the first checkpoint of an epoch, unless there is one. The topics, the publication
// and the slot must exist. From then on, any of them going missing is a gap.
func Initialize(ctx context.Context, config Config, beginning Beginning) error {
	producer, err := kafka.Open(ctx, config.Kafka, config.CheckpointTopic, config.MaxRecordBytes)
	if err != nil {
		return err
	}
	defer producer.Close()
	existing, err := producer.ReadCheckpoint(ctx)
	if err != nil {
		return err
	}
	if stored, err := decodeCheckpoint(existing); err == nil && stored.Epoch >= config.Epoch {
		return nil
	}
	db, err := source.Open(config.Source, config.Dial)
	if err != nil {
		return err
	}
	defer db.Close()

	server, err := db.Identify(ctx)
	if err != nil {
		return err
	}
	slot, err := db.Slot(ctx, config.Slot)
	if err != nil {
		return err
	}
	if !slot.Ready {
		return connectors.Retry("The slot %s is not there yet.", config.Slot)
	}
	tables, err := describeTables(ctx, db, producer, config, beginning)
	if err != nil {
		return err
	}
	first := checkpoint{
		Version: checkpointVersion, Epoch: config.Epoch, SystemID: server.SystemID, Timeline: server.Timeline, LSN: slot.Confirmed,
		Written: beginning.Written, tables: &tables,
	}
	entries, err := first.entries(checkpoint{})
	if err != nil {
		return err
	}
	return producer.Commit(ctx, &format.Batch{}, entries...)
}

func describeTables(ctx context.Context, db *source.Database, producer *kafka.Producer, config Config, beginning Beginning) ([]table, error) {
	tables := make([]table, len(beginning.Routes))
	for i, r := range beginning.Routes {
		tables[i] = table{OID: r.TableOID, Name: r.Table, Topic: r.Topic.Name, Partitions: r.Topic.Partitions, Compact: r.Topic.Compact}
	}
	captures, err := db.Captures(ctx, config.Publication, tableOIDs(tables))
	if err != nil {
		return nil, err
	}
	ids, err := producer.TopicIDs(ctx, topicNames(tables)...)
	if err != nil {
		return nil, err
	}
	ends, err := producer.EndOffsets(ctx, topicNames(tables)...)
	if err != nil {
		return nil, err
	}
	for i := range tables {
		t := &tables[i]
		t.Key, t.Entry, t.TopicID = captures[t.OID].Key, captures[t.OID].Entry, ids[t.Topic]
		if t.Entry == "" {
			return nil, connectors.Block("The publication %q does not send all changes of %s. Add the table to it, with every kind of change.", config.Publication, t.Name)
		}
		if beginning.Copy {
			t.Copy, t.Stale = copyPending, ends[t.Topic] > 0 || config.Epoch > 0
		}
	}
	return tables, nil
}

func tableOIDs(tables []table) []uint32 {
	oids := make([]uint32, len(tables))
	for i, t := range tables {
		oids[i] = t.OID
	}
	return oids
}

func topicNames(tables []table) []string {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.Topic
	}
	return names
}
