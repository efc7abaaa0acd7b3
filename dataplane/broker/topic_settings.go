package broker

import (
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/tenants"
)

// Topic is a topic as it should be.
type Topic struct {
	Name       string
	Partitions int32
	Settings   []kadm.AlterConfig
}

func setting[T ~int | ~int64](name string, value T) kadm.AlterConfig {
	return kadm.AlterConfig{Name: name, Value: new(strconv.FormatInt(int64(value), 10))}
}

func millis(name string, d time.Duration) kadm.AlterConfig { return setting(name, d.Milliseconds()) }

// commonSettings spells out what a broker's own defaults must not decide.
func commonSettings(compact bool, maxRecordBytes int) []kadm.AlterConfig {
	policy := "delete"
	if compact {
		policy = "compact"
	}
	return []kadm.AlterConfig{
		{Name: "cleanup.policy", Value: &policy},
		{Name: "compression.type", Value: new("producer")},
		{Name: "unclean.leader.election.enable", Value: new("false")},
		setting("retention.bytes", -1),
		setting("max.message.bytes", maxMessageBytes(maxRecordBytes)),
	}
}

func maxMessageBytes(maxRecordBytes int) int {
	const compressionSlack = 16 << 10 // Random bytes grow a little when they are compressed.
	return kafka.MaxBatchBytes(maxRecordBytes) + compressionSlack
}

// TableTopic describes the topic of one table.
func TableTopic(name string, partitions int32, compact bool, limits tenants.Limits) Topic {
	retention := time.Duration(limits.Retention)
	segment := max(int(limits.SegmentBytes()), maxMessageBytes(int(limits.MaxRecordBytes)))
	settings := append(commonSettings(compact, int(limits.MaxRecordBytes)),
		millis("retention.ms", retention),
		setting("segment.bytes", segment),
		millis("segment.ms", retention/4),
		// Kafka allocates a segment's two index files in full. Each needs 12 bytes for every 4 KiB of records.
		setting("segment.index.bytes", segment/256))
	if compact {
		// A consumer that is behind must see a tombstone for as long as it could see any other record.
		settings = append(settings, millis("delete.retention.ms", retention))
	}
	return Topic{name, partitions, settings}
}

// PlainTopic describes a topic that belongs to no tenant. How long it keeps records is left to the brokers.
func PlainTopic(name string, partitions int32, compact bool, maxRecordBytes int) Topic {
	return Topic{name, partitions, commonSettings(compact, maxRecordBytes)}
}

// CheckpointTopic describes a connector's checkpoint topic. A worker reads all of it at every start,
// so its segments are small, and its transaction markers do not linger.
func CheckpointTopic(name string) Topic {
	return Topic{name, 1, append(commonSettings(true, kafka.MaxCheckpointBytes),
		setting("segment.bytes", 2*kafka.MaxCheckpointBytes), millis("segment.ms", time.Hour),
		millis("delete.retention.ms", 10*time.Minute), setting("min.compaction.lag.ms", 0))}
}

// SchemaTopic describes the topic of a built-in registry.
func SchemaTopic(name string) Topic {
	return Topic{name, 1, commonSettings(true, kafka.MaxCheckpointBytes)}
}
