package engine

import (
	"context"
	"strconv"

	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
)

// stopKey holds the lowest Config.Generation that may run.
const stopKey = "stop"

// Stop fences the connector's engine, wherever it runs, and bars every engine whose
// Config.Generation is below generation. A fence alone would miss one that is between two attempts.
func Stop(ctx context.Context, cluster kafka.Cluster, checkpointTopic string, generation int64) error {
	producer, err := kafka.Open(ctx, cluster, checkpointTopic, 0)
	if err != nil {
		return err
	}
	defer producer.Close()
	// Without the topic, no engine can start.
	if ids, err := producer.TopicIDs(ctx, checkpointTopic); err != nil || len(ids) == 0 {
		return err
	}
	return producer.Commit(ctx, &format.Batch{}, kafka.Entry{Key: stopKey, Value: strconv.AppendInt(nil, generation, 10)})
}

func barred(entries map[string][]byte, generation int64) bool {
	lowest, _ := strconv.ParseInt(string(entries[stopKey]), 10, 64)
	return generation < lowest
}
