package pipeline

import (
	"context"
	"fmt"
	"strconv"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/tenants"
)

// stopKey holds the lowest Config.Generation that may run.
const stopKey = "stop"

// ErrBarred is the kafka.ErrFenced of an engine that Stop has barred.
var ErrBarred = fmt.Errorf("stopped by request: %w", kafka.ErrFenced)

// Stop fences the connector's engine, wherever it runs, and bars every engine whose
// Config.Generation is below generation. A fence alone would miss one that is between two attempts.
// It returns what the connector has written, as far as the checkpoint still tells.
func Stop(ctx context.Context, cluster kafka.Cluster, checkpointTopic string, generation int64) (tenants.Written, error) {
	producer, err := kafka.Open(ctx, cluster, checkpointTopic, 0)
	if err != nil {
		return tenants.Written{}, err
	}
	defer producer.Close()
	// Without a checkpoint, no engine can start.
	entries, err := producer.ReadCheckpoint(ctx)
	if err != nil || len(entries) == 0 {
		return tenants.Written{}, err
	}
	last, _ := decodeCheckpoint(entries)
	return last.Written, producer.Commit(ctx, nil, kafka.Entry{Key: stopKey, Value: strconv.AppendInt(nil, generation, 10)})
}

func barred(entries map[string][]byte, generation int64) bool {
	lowest, _ := strconv.ParseInt(string(entries[stopKey]), 10, 64)
	return generation < lowest
}
