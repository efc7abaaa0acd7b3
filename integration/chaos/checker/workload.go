package checker

import (
	"crypto/md5" //nolint:gosec // As filler that PostgreSQL can compute too.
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
	bodyRepeats        = 100
)

// body has a nonce, so that a revision which a failover has undone is not written alike again.
func body(id, revision, nonce int64) string {
	sum := md5.Sum(fmt.Append(nil, id, revision, nonce)) //nolint:gosec // Filler.
	return fmt.Sprint(revision, nonce) + " " + strings.Repeat(fmt.Sprintf("%x", sum), bodyRepeats)
}

// Schema returns SQL that makes and fills the tables.
func Schema(bulkRows int) string {
	var sql strings.Builder
	for _, table := range Tables() {
		fmt.Fprintf(&sql,
			`CREATE TABLE %s (id bigint PRIMARY KEY, n bigint NOT NULL DEFAULT 0, balance bigint NOT NULL DEFAULT 0,
			delta bigint NOT NULL DEFAULT 0, body text NOT NULL DEFAULT '');`, table)
	}
	fmt.Fprintf(&sql, `
		CREATE FUNCTION body(id bigint, revision bigint, nonce bigint) RETURNS text LANGUAGE sql
			AS $$SELECT concat_ws(' ', revision, nonce, repeat(md5(concat_ws(' ', id, revision, nonce)), %d))$$;
		ALTER TABLE documents ALTER body SET STORAGE EXTERNAL;
		INSERT INTO counters (id) SELECT generate_series(1, %d);
		INSERT INTO queue (id) SELECT generate_series(1, %[2]d);
		INSERT INTO accounts (id, balance) SELECT generate_series(1, %[2]d), 1000;
		INSERT INTO documents (id, body) SELECT id, body(id, 0, 0) FROM generate_series(1, %[2]d) id;
		INSERT INTO bulk (id, body) SELECT id, encode(sha512(int4send(id)) || sha512(int4send(-id)), 'hex')
		FROM generate_series(1, %d) id;
		ANALYZE`, bodyRepeats, keys, bulkRows)
	return sql.String()
}

// Step returns one transaction of a single writer's. Each changes Queue and Counters.
func Step(random *rand.Rand) string {
	from := 1 + random.IntN(keys)
	to := 1 + (from+random.IntN(keys-1))%keys
	amount := 1 + random.IntN(100)
	sql := fmt.Sprintf(`UPDATE counters SET n = n + 1 WHERE id = %d;
		INSERT INTO queue (id) SELECT max(id) + 1 FROM queue;
		DELETE FROM queue WHERE id = (SELECT min(id) FROM queue);`, from)
	switch random.IntN(4) {
	case 0:
		sql += fmt.Sprintf(`UPDATE accounts SET n = n + 1, delta = d, balance = balance + d
			FROM (VALUES (%d, -%d), (%d, %[2]d)) t(k, d) WHERE id = k`, from, amount, to)
	case 1:
		sql += fmt.Sprintf(`UPDATE documents SET n = n + 1, body = CASE
			WHEN (n + 1) %% %d = 0 THEN body(id, (n + 1) / %[1]d, %d) ELSE body END WHERE id = %d`,
			changesPerRevision, random.Int32(), 1+from%3)
	case 2:
		sql += fmt.Sprintf(`UPDATE bulk SET n = n + 1 WHERE id = %d`, from*amount)
	}
	return sql
}

// HugeTransaction changes every row of Bulk.
const HugeTransaction = `UPDATE bulk SET n = n + 1`
