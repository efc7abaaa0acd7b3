package checker

import (
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"math/rand/v2"
	"strings"
)

// The workload's tables.
const (
	Counters  = "counters"
	Accounts  = "accounts"  // transfers keep their sum
	Documents = "documents" // the body is stored out of line, and most updates leave it alone
	Queue     = "queue"     // ids without gaps come and go
	Bulk      = "bulk"      // one transaction changes every row
)

// Tables returns them all.
func Tables() []string { return []string{Counters, Accounts, Documents, Queue, Bulk} }

const (
	keys               = 20
	changesPerRevision = 5
	bodyRepeats        = 50
)

// body has a nonce, so that a revision which a failover has undone is not written alike again.
func body(id, revision, nonce int64) string {
	sum := sha256.Sum256(fmt.Append(nil, id, revision, nonce))
	return fmt.Sprint(revision, nonce) + " " + strings.Repeat(fmt.Sprintf("%x", sum), bodyRepeats)
}

// PostgresSchema returns SQL that makes and fills the tables.
func PostgresSchema(bulkRows int) string {
	return schema(bulkRows, fmt.Sprintf(`ALTER TABLE documents ALTER body SET STORAGE EXTERNAL;
		CREATE FUNCTION body(id bigint, revision bigint, nonce bigint) RETURNS text
		RETURN concat_ws(' ', revision, nonce,
			repeat(encode(sha256(concat_ws(' ', id, revision, nonce)::bytea), 'hex'), %d));`,
		bodyRepeats)) + "ANALYZE"
}

// MySQLSchema is PostgresSchema for MySQL and MariaDB.
func MySQLSchema(bulkRows int) string {
	return schema(bulkRows, fmt.Sprintf(`
		CREATE FUNCTION body(id bigint, revision bigint, nonce bigint) RETURNS text DETERMINISTIC
		RETURN concat_ws(' ', revision, nonce, repeat(sha2(concat_ws(' ', id, revision, nonce), 256), %d));`,
		bodyRepeats)) + "ANALYZE TABLE " + strings.Join(Tables(), ", ")
}

// schema runs defineBody between making the tables and filling them. It must make a function like body.
func schema(bulkRows int, defineBody string) string {
	var sql strings.Builder
	for _, table := range Tables() {
		fmt.Fprintf(&sql,
			`CREATE TABLE %s (id bigint PRIMARY KEY, n bigint NOT NULL DEFAULT 0, balance bigint NOT NULL DEFAULT 0,
			delta bigint NOT NULL DEFAULT 0, body text NOT NULL DEFAULT (''));`, table)
	}
	sql.WriteString(defineBody)
	fill := func(into string, rows int, values func(id int) string) {
		list := make([]string, rows)
		for i := range list {
			list[i] = fmt.Sprintf("(%d, %s)", i+1, values(i+1))
		}
		fmt.Fprintf(&sql, "INSERT INTO %s VALUES %s;", into, strings.Join(list, ","))
	}
	fill("counters (id, n)", keys, func(int) string { return "0" })
	fill("queue (id, n)", keys, func(int) string { return "0" })
	fill("accounts (id, balance)", keys, func(int) string { return "1000" })
	fill("documents (id, body)", keys, func(id int) string { return fmt.Sprintf("body(%d, 0, 0)", id) })
	fill("bulk (id, body)", bulkRows, func(id int) string {
		return fmt.Sprintf("'%x%x'", sha512.Sum512(fmt.Append(nil, id)), sha512.Sum512(fmt.Append(nil, -id)))
	})
	return sql.String()
}

// Step returns one transaction of a single writer's, for any of the databases. Each changes Queue and Counters.
func Step(random *rand.Rand) string {
	from := 1 + random.IntN(keys)
	to := 1 + (from+random.IntN(keys-1))%keys
	amount := 1 + random.IntN(100)
	sql := fmt.Sprintf(`BEGIN; UPDATE counters SET n = n + 1 WHERE id = %d;
		INSERT INTO queue (id) SELECT max(id) + 1 FROM queue;
		DELETE FROM queue WHERE id = (SELECT id FROM (SELECT min(id) AS id FROM queue) oldest);`, from)
	switch random.IntN(4) {
	case 0:
		const transfer = `UPDATE accounts SET n = n + 1, delta = %d, balance = balance + %[1]d WHERE id = %d;`
		sql += fmt.Sprintf(transfer, -amount, from) + fmt.Sprintf(transfer, amount, to)
	case 1:
		// The body comes first, because in MySQL an assignment sees the ones before it.
		sql += fmt.Sprintf(`UPDATE documents SET body = CASE
			WHEN (n + 1) %% %d = 0 THEN body(id, (n + 1) / %[1]d, %d) ELSE body END, n = n + 1 WHERE id = %d;`,
			changesPerRevision, random.Int32(), 1+from%3)
	case 2:
		sql += fmt.Sprintf(`UPDATE bulk SET n = n + 1 WHERE id = %d;`, from*amount)
	}
	return sql + "COMMIT"
}

// HugeTransaction changes every row of Bulk.
const HugeTransaction = `UPDATE bulk SET n = n + 1`
