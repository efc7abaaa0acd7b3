package replication

import (
	"testing"

	"github.com/jackc/pgerrcode"
)

func TestSnapshotIsGivenUpOnlyForAFaultOfItsCondition(t *testing.T) {
	for code, want := range map[string]bool{
		pgerrcode.UndefinedColumn:        true,
		pgerrcode.DivisionByZero:         true,
		pgerrcode.ReadOnlySQLTransaction: true,
		pgerrcode.RaiseException:         true,

		"":                             false,
		pgerrcode.AdminShutdown:        false,
		pgerrcode.TooManyConnections:   false,
		pgerrcode.SerializationFailure: false,
		pgerrcode.IdleInTransactionSessionTimeout: false,
		pgerrcode.InvalidPassword:                 false,
		pgerrcode.LockNotAvailable:                false,
		pgerrcode.IOError:                         false,
	} {
		if got := isConditionFault(code); got != want {
			t.Errorf("%q: got %v", code, got)
		}
	}
}
