package sources

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/headgate-cdc/headgate/integration/harness"
)

// randomWriter's transactions write only the keys of its own parity, so that each key's n rises in commit order.
//
// In its SQL, $t stands for a table and $next for a new n. The word THEN divides steps, after each of which the rows
// are read back.
type randomWriter struct {
	*rand.Rand
	db      *randomDatabase
	session *harness.MySQLSession
	parity  int
	// serial makes the names of columns and of XA transactions unique.
	serial int
}

func (db *randomDatabase) newWriter(seed uint64, parity int) *randomWriter {
	return &randomWriter{Rand: rand.New(rand.NewPCG(seed, uint64(parity))), db: db, session: db.Connect(), parity: parity}
}

func (w *randomWriter) oneOf(texts ...string) string { return harness.OneOf(w.Rand, texts...) }

// write is a harness.RandomWriter. Only the writer of even keys causes upheavals.
func (w *randomWriter) write(mayAlter bool) error {
	w.serial++
	if mayAlter && w.parity == 0 && w.IntN(10) == 0 {
		return w.causeUpheaval(w.oneOf(w.db.tables...))
	}
	w.db.schema.RLock()
	defer w.db.schema.RUnlock()
	if w.IntN(6) == 0 {
		return w.transactInTwoPhases()
	}
	return w.transact()
}

func (w *randomWriter) transact() error {
	// MariaDB logs the rolled-back rows of a transaction that has made a temporary table.
	const useTemporary = "CREATE TEMPORARY TABLE scratch (i int); DROP TEMPORARY TABLE scratch;"
	written, err := w.writeSome("BEGIN", w.oneOf("", useTemporary))
	if isServerError(err, mysql.ER_LOCK_DEADLOCK) {
		return nil
	}
	if err != nil {
		return err
	}
	return w.end(written, "COMMIT", "ROLLBACK")
}

func (w *randomWriter) transactInTwoPhases() error {
	name := fmt.Sprintf(" 'x%d-%d'", w.parity, w.serial)
	written, err := w.writeSome("XA START"+name, "")
	if isServerError(err, mysql.ER_LOCK_DEADLOCK) {
		_ = w.session.Try("XA END" + name) // It fails, since the transaction can only be rolled back.
		return w.session.Try("XA ROLLBACK" + name)
	}
	if err != nil {
		return err
	}
	if err := w.session.Try("XA END" + name); err != nil {
		return err
	}
	if w.IntN(4) == 0 {
		return w.end(written, "XA COMMIT"+name+" ONE PHASE", "XA ROLLBACK"+name)
	}
	if err := w.session.Try("XA PREPARE" + name); err != nil {
		return err
	}
	// This lets other transactions, checkpoints and the end of a run fall between the phases.
	time.Sleep(time.Duration(w.IntN(100)) * time.Millisecond)
	return w.end(written, "XA COMMIT"+name, "XA ROLLBACK"+name)
}

func (w *randomWriter) end(written rowHistory, commit, rollBack string) error {
	if w.IntN(5) == 0 {
		return w.session.Try(rollBack)
	}
	w.db.remember(written)
	return w.session.Try(commit)
}

func isServerError(err error, code uint16) bool {
	refusal, isRefusal := errors.AsType[*mysql.MyError](err)
	return isRefusal && refusal.Code == code
}

// writeSome begins a transaction, and leaves it open. beforeUndo is SQL for just before a rollback to a savepoint.
func (w *randomWriter) writeSome(begin, beforeUndo string) (rowHistory, error) {
	if err := w.session.Try(begin); err != nil {
		return nil, err
	}
	written := rowHistory{}
	for range 1 + w.IntN(3) {
		table := w.oneOf(w.db.tables...)
		ownChanges := fmt.Sprint("n > @since AND id % 2 = ", w.parity)
		states, err := w.run(table, w.statement(table, beforeUndo), ownChanges)
		if err != nil {
			return nil, err
		}
		written[table] = append(written[table], states...)
	}
	return written, nil
}

// run returns the rows that a condition selects after each step of some SQL.
func (w *randomWriter) run(table, sql, condition string) (all []harness.RowState, err error) {
	expand := strings.NewReplacer("$t", table, "$next", w.db.next)
	for step := range strings.SplitSeq(sql, "THEN") {
		if err := w.session.Try(expand.Replace("SET @since = $next; " + step)); err != nil {
			return nil, err
		}
		states, err := readStates(w.session.Conn, table, condition)
		if err != nil && !isServerError(err, mysql.ER_NO_SUCH_TABLE) {
			return nil, err
		}
		all = append(all, states...)
	}
	return all, nil
}

// runAlone runs statements that commit by themselves, while no other writer writes.
func (w *randomWriter) runAlone(table, sql string) error {
	states, err := w.run(table, sql, "TRUE")
	w.db.remember(rowHistory{table: states})
	return err
}

func (w *randomWriter) statement(table, beforeUndo string) string {
	id, other := 2*w.IntN(200)+w.parity, 2*w.IntN(200)+w.parity
	set := "n = $next"
	if columns := w.db.columns[table]; len(columns) > 0 {
		set += fmt.Sprintf(", %s = %d", w.oneOf(columns...), w.IntN(300))
	}
	return strings.NewReplacer("$id", strconv.Itoa(id), "$other", strconv.Itoa(other), "$set", set,
		"$big", fmt.Sprintf("REPEAT(%d, 700)", 1000+w.IntN(9000))).Replace(w.oneOf(
		`INSERT IGNORE INTO $t (id, n, big) VALUES ($id, $next, $big)`,
		`REPLACE INTO $t (id, n, email) VALUES ($id, $next, '$other@mail')`,
		`INSERT INTO $t (id, n) VALUES ($id, $next), ($other + 400, $next) ON DUPLICATE KEY UPDATE $set`,
		`INSERT INTO $t (id, n) SELECT g, $next FROM numbers
			WHERE g BETWEEN $id AND $id + 40 AND g % 2 = $id % 2 AND g NOT IN (SELECT id FROM $t)`,
		`UPDATE $t SET $set WHERE id IN ($id, $id + 2, $id + 4, $other)`,
		`UPDATE $t SET $set, big = $big WHERE id = $id`,
		`UPDATE $t SET $set, big = NULL, email = '$other@mail' WHERE id = $id`,
		`UPDATE $t SET $set WHERE id = $id THEN UPDATE $t SET $set, big = $big WHERE id = $id
			THEN UPDATE $t SET $set WHERE id = $id`,
		`UPDATE IGNORE $t SET $set, id = $other WHERE id = $id`,
		`DELETE FROM $t WHERE id IN ($id, $other, $id + 400)`,
		`SAVEPOINT s; DELETE FROM $t WHERE id = $id; SAVEPOINT inside; UPDATE $t SET n = 0 WHERE id = $other;`+
			beforeUndo+` ROLLBACK TO s`,
		`SAVEPOINT s; UPDATE $t SET $set WHERE id = $id; RELEASE SAVEPOINT s`,
	))
}
