package pgdb

import (
	"math"
	"testing"
)

func TestVisibilityAcrossWraparound(t *testing.T) {
	v := Visibility{next: 10, running: []uint32{7}}
	for xid, seen := range map[uint32]bool{math.MaxUint32 - 5: true, 9: true, 7: false, 10: false, 11: false} {
		if v.Sees(xid) != seen || v.Misses(xid) == seen {
			t.Errorf("%d: Sees is %t and Misses %t", xid, v.Sees(xid), v.Misses(xid))
		}
	}
	if v.Misses(1 << 30) {
		t.Error("a transaction from before the wraparound is taken for a future one")
	}
	if (Visibility{}).Sees(math.MaxUint32) {
		t.Error("the zero Visibility sees a transaction")
	}
}
