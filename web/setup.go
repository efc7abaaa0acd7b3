package web

// setupGuide is how to prepare one kind of database. It is only a start: the preflight finds what else a server lacks.
type setupGuide struct{ database, advice, sql, url string }

var setupGuides = []setupGuide{
	{
		database: "PostgreSQL",
		advice: "Run this as an administrator, with your own names, and restart the server if wal_level was not logical. " +
			"The check gives your provider's way of doing the same.",
		sql: `ALTER SYSTEM SET wal_level = logical;
CREATE ROLE headgate LOGIN REPLICATION PASSWORD '<secret>';
GRANT SELECT ON ALL TABLES IN SCHEMA public TO headgate;`,
		url: "postgres://headgate@db.example.com:5432/shop",
	},
	{
		database: "MySQL or MariaDB",
		advice: "Run this as an administrator, with your own names. Headgate writes nothing to the database. " +
			"The check says which of the binary log's settings to change, and how.",
		sql: `CREATE USER 'headgate'@'%' IDENTIFIED BY '<secret>';
GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO 'headgate'@'%';
GRANT SELECT ON shop.* TO 'headgate'@'%';`,
		url: "mysql://headgate@db.example.com:3306/shop",
	},
}
