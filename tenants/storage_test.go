package tenants

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// Connectors measure and write in any order, and one may sit on its grant while the others fill the storage.
func TestGrantsKeepTheLimitInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		storage := Storage{
			Limit:   Size(rapid.Int64Range(1<<20, 1<<40).Draw(t, "limit")),
			Writers: rapid.IntRange(1, 12).Draw(t, "writers"),
		}
		storage.Credit = Size(rapid.Int64Range(0, int64(storage.Limit)).Draw(t, "credit"))
		ceiling := storage.Limit + min(storage.Credit, storage.Limit/2)
		storage.Stored = ceiling - storage.Limit/25
		grants := make([]Size, storage.Writers)
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, storage.Writers-1), 100, 400).Draw(t, "turns") {
			if grants[i] == 0 {
				grants[i] = storage.Grant(1)
			} else {
				storage.Stored += grants[i]
				grants[i] = 0
			}
			if storage.Stored > ceiling+storage.Limit/50 {
				t.Fatalf("%+v is over 2%% beyond %d", storage, ceiling)
			}
		}
		if storage.Stored < ceiling && storage.Grant(1) == 0 {
			t.Fatalf("%+v has room and grants nothing", storage)
		}
	})
}

func TestChangeLargerThanASliceNeedsItsShareOfTheRoom(t *testing.T) {
	for stored, want := range map[Size]Size{0: MiB, 6 * MiB: MiB, 6*MiB + 2: 0, 9 * MiB: 0} {
		if got := (Storage{Limit: 8 * MiB, Stored: stored, Writers: 2}).Grant(MiB); got != want {
			t.Errorf("with %d stored: got %d, want %d", stored, got, want)
		}
	}
}

func TestStorageAlertsDoNotFlap(t *testing.T) {
	percents := []Size{79, 80, 78, 81, 100, 97, 101, 83, 100, 60, 75}
	for policy, want := range map[WhenFull][]int{
		Pause:      {0, 80, 80, 80, 100, 100, 100, 80, 100, 0, 0},
		DropOldest: {0, 80, 80, 80, 100, 100, 100, 100, 100, 0, 0},
	} {
		var got []int
		level := 0
		for _, percent := range percents {
			level = Storage{Limit: PiB, Stored: PiB/100*percent + 100}.Alert(level, policy)
			got = append(got, level)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", policy, got, want)
		}
	}
}
