package debezium

import (
	"strings"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

func (c *converter) readBehaviour() {
	c.readSnapshotMode()
	c.readTruncates()
	c.readFailureHandling()
	c.readMetadataTopics()
	c.readSignals()
}

func (c *converter) readSnapshotMode() {
	s := &c.Spec
	modes := strings.Fields("initial no_data never initial_only when_needed always configuration_based custom")
	if c.Class.ReadsBinlog() {
		modes = append(modes, "schema_only", "recovery", "schema_only_recovery")
	} else {
		modes = append(modes, "exported")
	}
	switch c.choice("snapshot.mode", modes...) {
	case "no_data", "never", "schema_only", "recovery", "schema_only_recovery":
		c.remark("snapshot.mode", "Unless it takes over, the stream begins with the next change.")
		s.Snapshot.Mode = connectors.SnapshotNever
	case "initial_only":
		s.Snapshot.Mode = connectors.SnapshotOnly
	case "when_needed":
		s.OnGap = connectors.Recopy
	case "always", "configuration_based", "custom":
		c.refuse(
			"snapshot.mode",
			"choose initial, no_data, initial_only or when_needed; a copy can be asked for at any time, by a signal",
		)
	}
}

func (c *converter) readTruncates() {
	s := &c.Spec
	skipped := strings.Join(c.list("skipped.operations"), ",")
	switch strings.ToLower(skipped) {
	case "", "t":
		s.Truncates = connectors.SkipTruncates
	case "none":
	default:
		c.refuse(
			"skipped.operations",
			"choose t or none, and drop other operations by the transform io.debezium.transforms.Filter, "+
				"with a condition like value.op != 'u'",
		)
	}
	if c.config.has("truncate.handling.mode") { // Debezium had it before 2.0.
		s.Truncates = ""
		if c.choice("truncate.handling.mode", "skip", "include") == "skip" {
			s.Truncates = connectors.SkipTruncates
		}
	}
}

func (c *converter) readFailureHandling() {
	s := &c.Spec
	for _, name := range []string{"event.processing.failure.handling.mode", "event.converting.failure.handling.mode"} {
		if c.choice(name, "fail", "warn", "skip", "ignore") != "fail" {
			s.OnBadRecord = connectors.DeadLetter
			c.remark(name, "A record that cannot be sent is named in a topic of dead letters.")
		}
	}
	if c.choice("errors.tolerance", "none", "all") == "all" {
		s.OnBadRecord = connectors.DeadLetter
	}
}

func (c *converter) readMetadataTopics() {
	s := &c.Spec
	s.Transactions = c.flag("provide.transaction.metadata", false)
	if c.Class.ReadsBinlog() {
		c.explainSchemaChanges()
	} else {
		c.readMessages()
	}
	if millis := c.number("heartbeat.interval.ms"); millis > 0 {
		interval := max(time.Duration(millis)*time.Millisecond, time.Second).Round(time.Second)
		s.Heartbeat = new(min(tenants.Duration(interval), tenants.Day))
		c.remark("heartbeat.interval.ms", "In whole seconds, to the topic <topic.prefix>.heartbeat.")
	}
}

func (c *converter) readMessages() {
	c.Spec.Messages = c.get("message.prefix.exclude.list") != ".*"
	if c.get("message.prefix.exclude.list") != "" && c.Spec.Messages {
		c.refuse("message.prefix.exclude.list", "Headgate cannot choose among messages: exclude them all, by .*")
	}
}

// explainSchemaChanges gives include.schema.changes a finding even if it is absent, since it is on by default.
func (c *converter) explainSchemaChanges() {
	const name = "include.schema.changes"
	if !c.config.has(name) {
		c.judged[name] = c.Class.judge(name, "true")
	}
}

func (c *converter) readSignals() {
	for _, channel := range c.list("signal.enabled.channels") {
		if channel != "source" {
			c.refuse("signal.enabled.channels", "list only source; signals can also be sent by POST to the connector's /signals")
		}
	}
	if signals := c.get("signal.data.collection"); signals != "" {
		schema, table, _ := strings.Cut(strings.NewReplacer(`"`, "", "`", "").Replace(signals), ".")
		c.Spec.SignalTable = connectors.TableName{Schema: schema, Name: table}.String()
	}
}

func (c *converter) readTopics() {
	t := &c.Spec.Topics
	t.Prefix = c.get("database.server.name") // This was the name of topic.prefix before Debezium 2.0.
	if t.Prefix == "" || c.get("topic.prefix") != "" {
		t.Prefix = c.need("topic.prefix")
	}
	c.remark(
		"topic.prefix",
		"The tenant's name is put in front, unless it is in the tenant's namespace or the operator has granted it.",
	)
	t.Delimiter = c.choice("topic.delimiter", ".", "_")
	t.Partitions = max(c.number("topic.creation.default.partitions"), 0)
	t.Compact = c.choice("topic.creation.default.cleanup.policy", "delete", "compact") == "compact"
}
