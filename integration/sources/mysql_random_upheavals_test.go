package sources

import (
	"fmt"
	"slices"
	"strings"
)

// These are steps of upheavals. The first is a write to the table, and the others change rows of a table that is not
// captured, with which it is swapped.
const (
	writeSomeRows = `UPDATE $t SET n = $next WHERE id % 20 = 6`
	changeShadow  = `UPDATE _$t_new SET n = $next, big = REVERSE(big) WHERE id % 10 = 6;
		DELETE FROM _$t_new WHERE id % 100 = 8;`
	fillShadow = `CREATE TABLE _$t_new LIKE $t; INSERT INTO _$t_new SELECT * FROM $t;`
	swapShadow = `RENAME TABLE $t TO _$t_old, _$t_new TO $t; DROP TABLE _$t_old`
)

// causeUpheaval runs DDL, a truncate or a signal.
func (w *randomWriter) causeUpheaval(table string) error {
	db := w.db
	db.schema.Lock()
	defer db.schema.Unlock()
	var sql string
	switch choice := w.IntN(16); {
	case choice < 5:
		sql = "ALTER TABLE $t " + w.alterColumn(table)
	case choice < 7:
		sql = fillShadow + "ALTER TABLE _$t_new " + w.alterColumn(table) + ";" + w.oneOf("", changeShadow) + swapShadow
	case choice < 9:
		table, sql = "p", w.alterPartitioned()
	case choice < 13 && db.starting.TryLock():
		defer db.starting.Unlock()
		sql = w.doneAndUndone(table)
	default:
		// Each record of the table whole is to follow from the one before it, which a snapshot's does not.
		sql = fmt.Sprintf(`INSERT INTO signals (type, data)
			VALUES ('execute-snapshot', '{"data-collections": ["%s.%s"], "type": "%s"}')`,
			db.Database, strings.ReplaceAll(table, "whole", "t"), w.oneOf("incremental", "incremental", "blocking"))
	}
	db.upheavals = append(db.upheavals, strings.Join(strings.Fields(strings.ReplaceAll(sql, "$t", table)), " "))
	return w.runAlone(table, sql)
}

// alterColumn returns a clause of ALTER TABLE, and notes what the table's further columns are after it.
func (w *randomWriter) alterColumn(table string) (clause string) {
	columns, fresh := slices.Clone(w.db.columns[table]), fmt.Sprint("c", w.serial)
	newType := w.oneOf("bigint", "tinyint", "int NOT NULL", "varchar(10)")
	switch choice := w.IntN(6); {
	case choice < 2 || len(columns) == 0:
		clause = fmt.Sprintf("ADD %s int %s %s", fresh, w.oneOf("", "DEFAULT 7", "NOT NULL", "DEFAULT (id + 1)"),
			w.oneOf("", "FIRST", "AFTER n"))
		columns = append(columns, fresh)
	case choice == 2:
		clause, columns = "DROP "+columns[0], columns[1:]
	case choice == 3:
		clause = fmt.Sprintf("MODIFY %s %s", columns[0], newType)
	default:
		stem, _, _ := strings.Cut(columns[0], "_")
		clause = w.oneOf("RENAME COLUMN $old TO $new", "CHANGE $old $new "+newType)
		clause = strings.NewReplacer("$old", columns[0], "$new", stem+"_"+fresh).Replace(clause)
		columns[0] = stem + "_" + fresh
	}
	w.db.columns[table] = columns
	return clause
}

// alterPartitioned returns steps for the table p, which holds new columns back.
func (w *randomWriter) alterPartitioned() string {
	const exchange = `ALTER TABLE p EXCHANGE PARTITION p1 WITH TABLE _p_new;`
	return w.oneOf(
		`ALTER TABLE p TRUNCATE PARTITION p0`,
		`ALTER TABLE p DROP PARTITION p0 THEN ALTER TABLE p REORGANIZE PARTITION p1
			INTO (PARTITION p0 VALUES LESS THAN (100), PARTITION p1 VALUES LESS THAN (200))`,
		// Only a table that has been rebuilt since its columns last changed can be exchanged.
		`ALTER TABLE p FORCE; CREATE TABLE _p_new LIKE p; ALTER TABLE _p_new REMOVE PARTITIONING;`+
			exchange+changeShadow+exchange+`DROP TABLE _p_new`,
		`ALTER TABLE p ADD leak text THEN UPDATE p SET n = $next, leak = secret WHERE id IN (2, 4, 6)
			THEN ALTER TABLE p DROP leak`,
	)
}

// doneAndUndone returns steps after which the catalog looks much as it did.
func (w *randomWriter) doneAndUndone(table string) string {
	const around = " THEN " + writeSomeRows + " THEN "
	choices := []string{
		`TRUNCATE $t`,
		`TRUNCATE TABLE $t THEN INSERT INTO $t (id, n, big) SELECT g, $next, REPEAT(1000 + g, 700) FROM numbers WHERE g < 99`,
		`OPTIMIZE TABLE $t`,
		`RENAME TABLE $t TO _$t_new;` + changeShadow + `ALTER TABLE _$t_new RENAME TO $t`,
		fillShadow + changeShadow + `DROP TABLE $t; RENAME TABLE _$t_new TO $t`,
		`ALTER TABLE $t RENAME COLUMN secret TO secret_shown` + around +
			`ALTER TABLE $t RENAME COLUMN secret_shown TO secret`,
		`ALTER TABLE $t CHANGE email email_shown varchar(80)` + around + `ALTER TABLE $t RENAME COLUMN email_shown TO email`,
		fillShadow + `ALTER TABLE _$t_new RENAME COLUMN secret TO secret_shown;` + swapShadow + around +
			`ALTER TABLE $t RENAME COLUMN secret_shown TO secret`,
	}
	if table == "whole" {
		choices = append(choices, `ALTER TABLE $t DROP PRIMARY KEY`+around+`ALTER TABLE $t ADD PRIMARY KEY (id)`)
	}
	return w.oneOf(choices...)
}
