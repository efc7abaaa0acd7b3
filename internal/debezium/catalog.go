package debezium

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/internal/lib/field"
)

// Group is some properties that nothing in a spec stands for. In a name, * is any text.
type Group struct {
	// Names may each have, after "=", the value under which Headgate does as Debezium would.
	Names   string
	Verdict Verdict
	// Note gives the reason, or the way round.
	Note string
}

const noJava = "Headgate runs no Java: a consumer can do its work, but " + otherWays

// Catalog is searched in order.
var Catalog = []Group{
	{"headgate.spec", Refused, "the connector has a spec that properties cannot stand for: change that, by PUT on the connector in Headgate's own API"},
	{
		"producer.override.partitioner.class producer.override.partitioner.ignore.keys=false",
		Refused, "Headgate runs no Java, and spreads keys only as Kafka does by default: remove it, and begin new topics",
	},
	{"producer.override.interceptor.classes", Refused, noJava},
	{
		"tasks.max tasks.max.enforce max.batch.size max.queue.size max.queue.size.in.bytes poll.interval.ms status.update.interval.ms executor.shutdown.timeout.ms queue.provider.type " +
			"topic.cache.size transforms.*.logical.table.cache.size transforms.*.logical.destination.cache.size schema.refresh.mode query.fetch.size producer.override.* admin.override.* consumer.override.*",
		NoBearing, "Headgate has its own buffers and Kafka clients.",
	},
	{
		"snapshot.fetch.size snapshot.max.threads snapshot.max.threads.multiplier legacy.snapshot.max.threads snapshot.isolation.mode snapshot.locking.mode snapshot.lock.timeout.ms " +
			"snapshot.tables.order.by.row.count snapshot.delay.ms streaming.delay.ms incremental.snapshot.* read.only signal.poll.interval.ms signal.emit.*",
		NoBearing, "Headgate copies in its own way, and writes nothing to the source for it.",
	},
	{
		"exactly.once.support transaction.boundary transaction.boundary.interval.ms offsets.storage.topic offset.flush.* offset.mismatch.strategy lsn.flush.timeout.* slot.drop.on.stop slot.drop_on_stop",
		NoBearing, "Delivery is always exactly once, a gap never passes unnoticed, and the slot lasts as long as the connector.",
	},
	{
		"errors.max.retries errors.retry.* errors.log.* retriable.restart.connector.wait.ms slot.max.retries slot.retry.delay.ms connection.validation.timeout.ms " +
			"database.tcpKeepAlive database.query.timeout.ms database.connectTimeout database.loginTimeout config.action.reload",
		NoBearing, "Headgate tries again for as long as it takes, and tells why in the status.",
	},
	{"heartbeat.action.query", NoBearing, "It is not run: a quiet slot moves on without it."},
	{"heartbeat.topics.prefix topic.heartbeat.prefix topic.heartbeat.name", NoBearing, "Heartbeats go to <topic.prefix>.heartbeat, in the tenant's namespace."},
	{
		"unavailable.value.placeholder toasted.value.placeholder *.replace.null.with.default reselector.* post.processors.reselector.*",
		NoBearing, "An unchanged value is looked up, and null stays null.",
	},
	{"slot.failover", NoBearing, "A slot that Headgate makes is a failover slot wherever the server has them."},
	{"publish.via.partition.root", NoBearing, "A partitioned table is always one topic. To give a partition its own, list it by name."},
	{
		"topic.creation.enable topic.creation.default.replication.factor topic.creation.default.compression.type topic.creation.default.*.ms topic.creation.default.*.bytes topic.creation.default.min.insync.replicas",
		NoBearing, "The brokers and the tenant's limits decide it.",
	},
	{
		"custom.metric.tags statistics.metrics.enabled custom.sanitize.pattern guardrail.* include.schema.changes schema.history.internal* database.history* *.converter.schemas.enable *.converter.schemas.cache.size " +
			"*.plugin.version memory.management.* internal.* openlineage.integration.*.* notification.http.* notification.sink.*",
		NoBearing, "It is about Debezium's own process, or about another connector or converter.",
	},
	{
		"post.processors=reselector converters *.converter.delegate.* sourceinfo.struct.maker=io.debezium.connector.postgresql.PostgresSourceInfoStructMaker " +
			"transaction.metadata.factory=io.debezium.pipeline.txmetadata.DefaultTransactionMetadataFactory topic.naming.strategy=io.debezium.schema.SchemaTopicNamingStrategy " +
			"header.converter=org.apache.kafka.connect.storage.SimpleHeaderConverter *.custom.name snapshot.query.mode=select_all database.sslfactory openlineage.integration.enabled=false",
		Refused, noJava,
	},
	{"column.mask.hash.*", Refused, "Headgate's hashes differ from Debezium's: hide the columns by column.mask.with.N.chars in its place, and then change that to mask: hash in the spec"},
	{"column.mask.* column.truncate.*", Refused, "write column.mask.with.N.chars or column.truncate.to.N.chars, with an N of at least 1; column.exclude.list hides a column whole"},
	{"database.include.list database.exclude.list database.whitelist database.blacklist", Refused, "a connector reads the one database in database.dbname: choose within it by schema.include.list or schema.exclude.list in its place"},
	{
		"snapshot.include.collection.list snapshot.select.statement.overrides* snapshot.mode.configuration.based.*=false",
		Refused, "set snapshot.mode to no_data, and ask for the tables and rows by a signal",
	},
	{"replica.identity.autoset.values", Refused, "Headgate alters no table: run ALTER TABLE ... REPLICA IDENTITY yourself"},
	{"topic.creation.groups topic.creation.*", Refused, "use topic.creation.default.partitions, or give a table's entry in the spec its own partitions"},
	{"topic.transaction=transaction", Refused, "remove it: the topic is <topic.prefix>.transaction"},
	{"notification.enabled.channels signal.kafka.* signal.consumer.* signal.file", Refused, "remove it: signals come by the table or the API, and notices are in the activity and go to webhooks"},
	{"skip.messages.without.change=false", Refused, "use the transform io.debezium.transforms.Filter, with the condition value.before != value.after"},
	{"message.prefix.include.list", Refused, "Headgate cannot choose among messages: exclude them all, by message.prefix.exclude.list=.* in its place"},
	{"lsn.flush.mode=connector flush.lsn.source=true", Refused, "remove it: Headgate always confirms what is in Kafka"},
	{"database.sslpassword", Refused, "give the key unencrypted; Headgate encrypts what it stores"},
	{"slot.stream.params", Refused, "Headgate passes no options to the plugin; " + otherWays},
	{"database.initial.statements database.*", Refused, "settings of a session go in the role, by ALTER ROLE ... SET; " + otherWays},
	{
		"money.fraction.digits=2 include.schema.comments=false column.propagate.source.type datatype.propagate.source.type xmin.fetch.interval.ms=0 *.converter.decimal.format=base64 " +
			"*.converter.auto.register.schemas=true *.converter.use.latest.version=false *.converter.enhanced.avro.schema.support=false *.converter.connect.meta.data=true",
		Refused, "remove it: Headgate writes only what Debezium does without it",
	},
	{"*.converter.*", Refused, "Headgate's converters have no such setting; " + otherWays},
	{"transforms.* predicates.*", Refused, "no transform that is listed takes it: check its spelling, and that transforms lists its name; " + otherWays},
}

// Properties returns the group's names.
func (g Group) Properties() (names []string) {
	for entry := range strings.FieldsSeq(g.Names) {
		name, _, _ := strings.Cut(entry, "=")
		names = append(names, name)
	}
	return names
}

// Read lists the properties that a spec stands for, but for those of transforms and masks.
var Read = strings.Fields(`name connector.class topic.prefix topic.delimiter topic.creation.default.partitions topic.creation.default.cleanup.policy
	database.hostname database.port database.user database.password database.dbname database.targetServerType database.sslmode database.sslrootcert database.sslcert database.sslkey
	plugin.name slot.name publication.name publication.autocreate.mode snapshot.mode skipped.operations
	schema.include.list schema.exclude.list table.include.list table.exclude.list table.ignore.builtin column.include.list column.exclude.list message.key.columns
	decimal.handling.mode time.precision.mode interval.handling.mode binary.handling.mode hstore.handling.mode include.unknown.datatypes
	schema.name.adjustment.mode field.name.adjustment.mode extended.headers.enabled tombstones.on.delete key.converter value.converter
	provide.transaction.metadata heartbeat.interval.ms message.prefix.exclude.list signal.data.collection signal.enabled.channels
	event.processing.failure.handling.mode event.converting.failure.handling.mode errors.tolerance transforms predicates`)

// judge gives the verdict on a property that no spec stands for.
func judge(name, value string) Finding {
	for _, group := range Catalog {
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
	known := slices.AppendSeq(slices.Clone(Read), maps.Values(oldNames))
	for _, group := range Catalog {
		known = append(known, group.Properties()...)
	}
	if near, ok := field.Nearest(name, known); ok && !strings.Contains(near, "*") {
		return Finding{name, Refused, "it is not known; did you mean " + near + "?"}
	}
	return Finding{name, Refused, "it is not known: check its spelling; " + otherWays}
}
