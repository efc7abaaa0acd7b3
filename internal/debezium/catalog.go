package debezium

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Group is some properties that have no counterpart in a spec, and that share a verdict.
type Group struct {
	// Names lists the properties, with spaces between them. In a name, * matches any text. A name may be followed by
	// "=" and the one value under which Headgate behaves as Debezium would, and which is therefore accepted.
	Names   string
	Verdict Verdict
	// Note gives the reason, or a workaround.
	Note string
}

const noJava = "Headgate runs no Java: a consumer can do its work, but " + otherWays

// catalog is the Catalog of PostgreSQL's connector, and the end of the others'.
var catalog = []Group{
	{
		Names:   "headgate.spec",
		Verdict: Refused,
		Note: "the connector has a spec that properties cannot stand for: change that, by PUT on the " +
			"connector in Headgate's own API",
	},
	{
		Names:   "producer.override.partitioner.class producer.override.partitioner.ignore.keys=false",
		Verdict: Refused,
		Note: "Headgate runs no Java, and spreads keys only as Kafka does by default: remove it, and begin " +
			"new topics",
	},
	{
		Names:   "producer.override.interceptor.classes",
		Verdict: Refused,
		Note:    noJava,
	},
	{
		Names: "tasks.max tasks.max.enforce max.batch.size max.queue.size max.queue.size.in.bytes poll.interval.ms " +
			"status.update.interval.ms executor.shutdown.timeout.ms queue.provider.type topic.cache.size " +
			"transforms.*.logical.table.cache.size transforms.*.logical.destination.cache.size schema.refresh.mode " +
			"query.fetch.size producer.override.* admin.override.* consumer.override.*",
		Verdict: NoBearing,
		Note:    "Headgate has its own buffers and Kafka clients.",
	},
	{
		Names: "snapshot.fetch.size snapshot.max.threads snapshot.max.threads.multiplier legacy.snapshot.max.threads " +
			"snapshot.isolation.mode snapshot.locking.mode snapshot.lock.timeout.ms " +
			"snapshot.tables.order.by.row.count snapshot.delay.ms streaming.delay.ms incremental.snapshot.* " +
			"read.only signal.poll.interval.ms signal.emit.*",
		Verdict: NoBearing,
		Note:    "Headgate copies in its own way, and writes nothing to the source for it.",
	},
	{
		Names: "exactly.once.support transaction.boundary transaction.boundary.interval.ms offsets.storage.topic " +
			"offset.flush.* offset.mismatch.strategy lsn.flush.timeout.* slot.drop.on.stop slot.drop_on_stop",
		Verdict: NoBearing,
		Note: "Delivery is always exactly once, a gap never passes unnoticed, and the slot lasts as long as " +
			"the connector.",
	},
	{
		Names: "errors.max.retries errors.retry.* errors.log.* retriable.restart.connector.wait.ms slot.max.retries " +
			"slot.retry.delay.ms connection.validation.timeout.ms database.tcpKeepAlive database.query.timeout.ms " +
			"database.connectTimeout database.loginTimeout config.action.reload",
		Verdict: NoBearing,
		Note:    "Headgate tries again for as long as it takes, and tells why in the status.",
	},
	{
		Names:   "heartbeat.action.query",
		Verdict: NoBearing,
		Note:    "It is not run: a quiet slot moves on without it.",
	},
	{
		Names:   "heartbeat.topics.prefix topic.heartbeat.prefix topic.heartbeat.name",
		Verdict: NoBearing,
		Note:    "Heartbeats go to <topic.prefix>.heartbeat, in the tenant's namespace.",
	},
	{
		Names: "unavailable.value.placeholder toasted.value.placeholder *.replace.null.with.default reselector.* " +
			"post.processors.reselector.*",
		Verdict: NoBearing,
		Note:    "An unchanged value is looked up, and null stays null.",
	},
	{
		Names:   "slot.failover",
		Verdict: NoBearing,
		Note:    "A slot that Headgate makes is a failover slot wherever the server has them.",
	},
	{
		Names:   "publish.via.partition.root",
		Verdict: NoBearing,
		Note:    "A partitioned table is always one topic. To give a partition its own, list it by name.",
	},
	{
		Names: "topic.creation.enable topic.creation.default.replication.factor " +
			"topic.creation.default.compression.type topic.creation.default.*.ms topic.creation.default.*.bytes " +
			"topic.creation.default.min.insync.replicas",
		Verdict: NoBearing,
		Note:    "The brokers and the tenant's limits decide it.",
	},
	{
		Names: "custom.metric.tags statistics.metrics.enabled custom.sanitize.pattern guardrail.* " +
			"include.schema.changes schema.history.internal* database.history* *.converter.schemas.enable " +
			"*.converter.schemas.cache.size *.plugin.version memory.management.* internal.* " +
			"openlineage.integration.*.* notification.http.* notification.sink.*",
		Verdict: NoBearing,
		Note:    "It is about Debezium's own process, or about another connector or converter.",
	},
	{
		Names: "post.processors=reselector converters *.converter.delegate.* " +
			"sourceinfo.struct.maker=io.debezium.connector.postgresql.PostgresSourceInfoStructMaker " +
			"transaction.metadata.factory=io.debezium.pipeline.txmetadata.DefaultTransactionMetadataFactory " +
			"topic.naming.strategy=io.debezium.schema.SchemaTopicNamingStrategy " +
			"header.converter=org.apache.kafka.connect.storage.SimpleHeaderConverter *.custom.name " +
			"snapshot.query.mode=select_all database.sslfactory openlineage.integration.enabled=false",
		Verdict: Refused,
		Note:    noJava,
	},
	{
		Names:   "column.mask.hash.*",
		Verdict: Refused,
		Note: "Headgate's hashes differ from Debezium's: hide the columns by column.mask.with.N.chars in " +
			"its place, and then change that to mask: hash in the spec",
	},
	{
		Names:   "column.mask.* column.truncate.*",
		Verdict: Refused,
		Note: "write column.mask.with.N.chars or column.truncate.to.N.chars, with an N of at least 1; " +
			"column.exclude.list hides a column whole",
	},
	{
		Names:   "database.include.list database.exclude.list database.whitelist database.blacklist",
		Verdict: Refused,
		Note: "a connector reads the one database in database.dbname: choose within it by " +
			"schema.include.list or schema.exclude.list in its place",
	},
	{
		Names: "snapshot.include.collection.list snapshot.select.statement.overrides* " +
			"snapshot.mode.configuration.based.*=false",
		Verdict: Refused,
		Note:    "set snapshot.mode to no_data, and ask for the tables and rows by a signal",
	},
	{
		Names:   "replica.identity.autoset.values",
		Verdict: Refused,
		Note:    "Headgate alters no table: run ALTER TABLE ... REPLICA IDENTITY yourself",
	},
	{
		Names:   "topic.creation.groups topic.creation.*",
		Verdict: Refused,
		Note: "use topic.creation.default.partitions, or give a table's entry in the spec its own " +
			"partitions",
	},
	{
		Names:   "topic.transaction=transaction",
		Verdict: Refused,
		Note:    "remove it: the topic is <topic.prefix>.transaction",
	},
	{
		Names:   "notification.enabled.channels signal.kafka.* signal.consumer.* signal.file",
		Verdict: Refused,
		Note: "remove it: signals come by the table or the API, and notices are in the activity and go to " +
			"webhooks",
	},
	{
		Names:   "skip.messages.without.change=false",
		Verdict: Refused,
		Note: "use the transform io.debezium.transforms.Filter, with the condition value.before != " +
			"value.after",
	},
	{
		Names:   "message.prefix.include.list",
		Verdict: Refused,
		Note: "Headgate cannot choose among messages: exclude them all, by message.prefix.exclude.list=.* " +
			"in its place",
	},
	{
		Names:   "lsn.flush.mode=connector flush.lsn.source=true",
		Verdict: Refused,
		Note:    "remove it: Headgate always confirms what is in Kafka",
	},
	{
		Names:   "database.sslpassword",
		Verdict: Refused,
		Note:    "give the key unencrypted; Headgate encrypts what it stores",
	},
	{
		Names:   "slot.stream.params",
		Verdict: Refused,
		Note:    "Headgate passes no options to the plugin; " + otherWays,
	},
	{
		Names:   "database.initial.statements database.*",
		Verdict: Refused,
		Note:    "settings of a session go in the role, by ALTER ROLE ... SET; " + otherWays,
	},
	{
		Names: "money.fraction.digits=2 include.schema.comments=false column.propagate.source.type " +
			"datatype.propagate.source.type xmin.fetch.interval.ms=0 *.converter.decimal.format=base64 " +
			"*.converter.auto.register.schemas=true *.converter.use.latest.version=false " +
			"*.converter.enhanced.avro.schema.support=false *.converter.connect.meta.data=true",
		Verdict: Refused,
		Note:    "remove it: Headgate writes only what Debezium does without it",
	},
	{
		Names:   "*.converter.*",
		Verdict: Refused,
		Note:    "Headgate's converters have no such setting; " + otherWays,
	},
	{
		Names:   "transforms.* predicates.*",
		Verdict: Refused,
		Note: "no transform that is listed takes it: check its spelling, and that transforms lists its " +
			"name; " + otherWays,
	},
}

// Properties returns the group's names.
func (g Group) Properties() (names []string) {
	for entry := range strings.FieldsSeq(g.Names) {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	return names
}

// judge gives the verdict on a property that the conversion has not read.
func (c Class) judge(name, value string) Finding {
	for _, group := range c.Catalog() {
		for entry := range strings.FieldsSeq(group.Names) {
			pattern, usual, _ := strings.Cut(entry, "=")
			if matches, _ := path.Match(pattern, name); !matches {
				continue
			}
			if group.Verdict == Refused && strings.EqualFold(cmp.Or(value, usual), usual) {
				return Finding{name, NoBearing, "With this value, Debezium does as Headgate does."}
			}
			return Finding{name, group.Verdict, group.Note}
		}
	}
	return c.judgeUnknown(name)
}

func (c Class) judgeUnknown(name string) Finding {
	known := slices.AppendSeq(c.Properties(), maps.Values(oldNames))
	for _, group := range c.Catalog() {
		known = append(known, group.Properties()...)
	}
	if near, ok := field.Nearest(name, known); ok && !strings.Contains(near, "*") {
		return Finding{name, Refused, "it is not known; did you mean " + near + "?"}
	}
	return Finding{name, Refused, "it is not known: check its spelling; " + otherWays}
}
