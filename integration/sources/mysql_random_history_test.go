package sources

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/headgate-cdc/headgate/integration/harness"
)

// randomDatabase is the source of a random workload, with the history of its rows.
//
// A trigger could not follow the columns through DDL. So each writer reads back what a statement has done, and adds
// that to the history once it is committed.
type randomDatabase struct {
	*harness.MySQL
	tables []string
	// next is SQL for a number that is higher at every call, also within one statement.
	next string

	// starting is held while a run checks its spec, which would refuse a table or a hidden column that is renamed away.
	starting sync.Mutex

	// schema is read-locked for a transaction, and locked for an upheaval, so that no state of a row goes unseen.
	schema sync.RWMutex
	// columns has each table's further columns, and upheavals all that there have been.
	columns   map[string][]string
	upheavals []string

	mu      sync.Mutex
	history rowHistory
}

// rowHistory has states of rows, by table.
type rowHistory map[string][]harness.RowState

func newRandomDatabase(source *harness.MySQL, tables []string) *randomDatabase {
	return &randomDatabase{
		MySQL: source, tables: tables, next: fmt.Sprintf("(UUID_SHORT() - %s)", source.Value("SELECT UUID_SHORT()")),
		columns: map[string][]string{}, history: rowHistory{},
	}
}

func (db *randomDatabase) remember(committed rowHistory) {
	db.mu.Lock()
	defer db.mu.Unlock()
	for table, states := range committed {
		db.history[table] = append(db.history[table], states...)
	}
}

// truthOf must be called once the writers have stopped.
func (db *randomDatabase) truthOf(table string) harness.RandomTable {
	truth := harness.RandomTable{Name: table, History: db.history[table], Rows: db.Rows(table)}
	for _, column := range db.Query("SHOW COLUMNS FROM " + table) {
		truth.Columns = append(truth.Columns, column[0])
	}
	return truth
}

// readStates returns the rows that a condition selects. Those whose n is above @since count as changes.
func readStates(conn *client.Conn, table, condition string) ([]harness.RowState, error) {
	result, err := conn.Execute(fmt.Sprintf("SELECT n > @since, r.* FROM %s r WHERE %s", table, condition))
	if err != nil {
		return nil, err
	}
	defer result.Close()
	states := make([]harness.RowState, len(result.Values))
	for i, values := range result.Values {
		states[i] = harness.RowState{IsChange: values[0].AsInt64() == 1, Row: harness.Row{}}
		for j := 1; j < len(values); j++ {
			name, value := string(result.Fields[j].Name), values[j].Value()
			if text, isText := value.([]byte); isText && name == "big" {
				value = fmt.Sprintf("%x", sha256.Sum256(text))
			} else if isText {
				value = string(text)
			}
			states[i].Row[name], err = json.Marshal(value)
			if err != nil {
				return nil, err
			}
		}
	}
	return states, nil
}
