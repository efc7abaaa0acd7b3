package debezium

import (
	"slices"
	"strings"
)

// Class is a connector.class that Headgate supports.
type Class string

// The classes.
const (
	Postgres Class = "io.debezium.connector.postgresql.PostgresConnector"
	MySQL    Class = "io.debezium.connector.mysql.MySqlConnector"
	MariaDB  Class = "io.debezium.connector.mariadb.MariaDbConnector"
)

// Classes lists every Class.
var Classes = []Class{Postgres, MySQL, MariaDB}

// ClassChoices names every Class, for a message.
const ClassChoices = string(Postgres + ", " + MySQL + " or " + MariaDB)

// ParseClass takes a class's full name, or one of Kafka Connect's aliases for it, such as MySqlConnector and MySql.
// For any other name it returns Postgres and false.
func ParseClass(name string) (Class, bool) {
	for _, class := range Classes {
		full := string(class)
		short := full[strings.LastIndex(full, ".")+1:]
		if name == full || name == short || name+"Connector" == short {
			return class, true
		}
	}
	return Postgres, false
}

// Class returns the config's connector.class, or Postgres if that is not supported.
func (c Config) Class() Class {
	class, _ := ParseClass(strings.TrimSpace(c["connector.class"]))
	return class
}

// ReadsBinlog reports whether the class is for MySQL or MariaDB. Those have no slot and no publication.
func (c Class) ReadsBinlog() bool { return c == MySQL || c == MariaDB }

// Required lists the properties that a config must have.
func (c Class) Required() []string {
	required := []string{"name", "connector.class", "topic.prefix", "database.hostname", "database.user"}
	if c.ReadsBinlog() {
		return required
	}
	return append(required, "database.dbname")
}

// Properties lists those that the conversion reads, except those of transforms and masks.
func (c Class) Properties() []string {
	if c.ReadsBinlog() {
		return slices.Concat(commonProperties, binlogProperties)
	}
	return slices.Concat(commonProperties, postgresProperties)
}

// Catalog lists the known properties that the conversion does not read. The first group that matches decides.
func (c Class) Catalog() []Group {
	if c.ReadsBinlog() {
		return slices.Concat(binlogCatalog(c), catalog)
	}
	return catalog
}

var commonProperties = strings.Fields(`
	name connector.class topic.prefix topic.delimiter topic.creation.default.partitions
	topic.creation.default.cleanup.policy
	database.hostname database.port database.user database.password
	database.sslrootcert database.sslcert database.sslkey
	snapshot.mode skipped.operations table.include.list table.exclude.list table.ignore.builtin
	column.include.list column.exclude.list message.key.columns
	decimal.handling.mode time.precision.mode binary.handling.mode include.unknown.datatypes
	schema.name.adjustment.mode field.name.adjustment.mode extended.headers.enabled tombstones.on.delete
	key.converter value.converter
	provide.transaction.metadata heartbeat.interval.ms signal.data.collection signal.enabled.channels
	event.processing.failure.handling.mode event.converting.failure.handling.mode errors.tolerance transforms
	predicates
`)

var postgresProperties = strings.Fields(`
	database.dbname database.targetServerType database.sslmode
	plugin.name slot.name publication.name publication.autocreate.mode schema.include.list schema.exclude.list
	interval.handling.mode hstore.handling.mode message.prefix.exclude.list
`)

var binlogProperties = strings.Fields(`
	database.ssl.mode database.include.list database.exclude.list bigint.unsigned.handling.mode
`)
