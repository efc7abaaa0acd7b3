package debezium

var sourceStructMakers = map[Class]string{
	MySQL:   "io.debezium.connector.mysql.MySqlSourceInfoStructMaker",
	MariaDB: "io.debezium.connector.mariadb.MariaDbSourceInfoStructMaker",
}

// binlogCatalog lists the groups that come before the common catalog for MySQL and MariaDB.
func binlogCatalog(class Class) []Group {
	return append([]Group{{
		Names: "sourceinfo.struct.maker=" + sourceStructMakers[class] +
			" topic.naming.strategy=io.debezium.schema.DefaultTopicNamingStrategy",
		Verdict: Refused,
		Note:    noJava,
	}}, binlogGroups...)
}

var binlogGroups = []Group{
	{
		Names:   "database.server.id database.server.id.offset",
		Verdict: NoBearing,
		Note:    "Headgate derives a server id of its own for each connector.",
	},
	{
		Names: "schema.history.internal* database.history* ddl.parser.type resolve.create.table.like.schema " +
			"inconsistent.schema.handling.mode",
		Verdict: NoBearing,
		Note:    "Headgate needs no schema history: with binlog_row_metadata=FULL the binlog describes each row.",
	},
	{
		Names:   "include.schema.changes",
		Verdict: NoBearing,
		Note: "The topic <topic.prefix>, which has Debezium's DDL, gets no more records. " +
			"Headgate announces schema changes in a topic and a form of its own.",
	},
	{
		Names:   "snapshot.locking.mode min.row.count.to.stream.results snapshot.new.tables",
		Verdict: NoBearing,
		Note:    "Headgate copies in short chunks beside the stream, and takes no global lock.",
	},
	{
		Names:   "binlog.buffer.size event.deserialization.failure.handling.mode",
		Verdict: NoBearing,
		Note:    "Headgate never sends rows that were rolled back, and never passes over an event that it cannot read.",
	},
	{
		Names: "connect.timeout.ms connect.keep.alive* use.nongraceful.disconnect " +
			"binlog.net.* database.protocol database.jdbc.driver database.allowPublicKeyRetrieval " +
			"database.characterEncoding database.useUnicode",
		Verdict: NoBearing,
		Note:    "Headgate has its own client, and connects again for as long as it takes.",
	},
	{
		Names:   "database.connectionTimeZone database.serverTimezone driver.connectionTimeZone",
		Verdict: NoBearing,
		Note:    "Headgate reads a TIMESTAMP in UTC, whatever the server's time zone is.",
	},
	{
		Names:   "enable.time.adjuster",
		Verdict: NoBearing,
		Note:    "A date before the year 100 keeps its year.",
	},
	{
		Names:   "heartbeat.action.query",
		Verdict: NoBearing,
		Note:    "It is not run: the position moves on without it.",
	},
	{
		Names: "database.dbname plugin.name slot.* publication.* interval.handling.mode hstore.handling.mode " +
			"gtid.source.filter.dml.events",
		Verdict: NoBearing,
		Note:    "By itself it has no effect on Debezium's connector for this database either.",
	},
	{
		Names:   "schema.include.list schema.exclude.list schema.whitelist schema.blacklist",
		Verdict: Refused,
		Note:    "MySQL has no schemas within a database: use database.include.list or database.exclude.list in its place",
	},
	{
		Names:   "gtid.source.includes gtid.source.excludes",
		Verdict: Refused,
		Note:    "Headgate sends the transactions of every server, and cannot choose among them; " + otherWays,
	},
	{
		Names:   "gtid.ignore.on.recovery=false",
		Verdict: Refused,
		Note:    "remove it: Headgate always resumes by GTID",
	},
	{
		// MariaDB sends a statement's text only to a reader that asks for it, and Debezium's offset counts those events.
		Names:   "include.query=false",
		Verdict: Refused,
		Note: "Headgate sends no statements, which would show hidden values: set it to false in Debezium, and let " +
			"that send another change before you stop it and take its offsets",
	},
	{
		Names:   "database.ssl.truststore* database.ssl.keystore*",
		Verdict: Refused,
		Note: "Headgate reads no file for a connector: give the PEM text in database.sslrootcert, database.sslcert " +
			"and database.sslkey in its place",
	},
	{
		Names:   "database.sslmode database.sslMode database.useSSL database.requireSSL",
		Verdict: Refused,
		Note:    "use database.ssl.mode in its place",
	},
	{
		Names:   "database.tcpKeepAlive database.query.timeout.ms database.connectTimeout database.socketTimeout",
		Verdict: NoBearing,
		Note:    "Headgate has its own timeouts.",
	},
	{
		Names:   "database.initial.statements database.* driver.*",
		Verdict: Refused,
		Note:    "Headgate has its own client, and takes no settings for its sessions; " + otherWays,
	},
}
