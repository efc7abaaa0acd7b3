package pgdb

import (
	"fmt"
	"slices"
	"testing"
)

func TestTableIsReadInPartsOnlyIfItNeedsTooManyLocks(t *testing.T) {
	for indexes, want := range map[int][]string{
		1:        {"t [2 3 5 6] false"},
		maxLocks: {`ONLY t2 AS "t" [2] false`, "t [3] true", `t4 AS "t" [5 6] false`},
	} {
		_, parts, err := divide(1, []*partitionNode{
			{oid: 1, name: "t", relation: "t", partitioned: true, readable: true, indexes: indexes},
			{oid: 2, parent: 1, relation: "ONLY t2", readable: true},
			{oid: 3, parent: 1, relation: "ONLY t3"},
			{oid: 4, parent: 1, relation: "t4", partitioned: true, hashed: true, readable: true},
			{oid: 5, parent: 4, relation: "ONLY t5", readable: true},
			{oid: 6, parent: 4, relation: "ONLY t6"},
		})
		var got []string
		for _, part := range parts {
			slices.Sort(part.Leaves)
			got = append(got, fmt.Sprintf("%s %v %t", part.relation, part.Leaves, part.indirect))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("with %d indexes: got %q, %v", indexes, got, err)
		}
	}
}
