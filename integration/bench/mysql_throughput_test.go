package bench

import (
	"flag"
	"testing"

	"github.com/headgate-cdc/headgate/integration/harness"
)

var mySQLScale = flag.Int("mysql-scale", 1, "multiplies the rows in the benchmarks of MySQL")

// eachFlavor runs a benchmark for each server that the flag -mysql names.
func eachFlavor(b *testing.B, benchmark func(b *testing.B, flavor harness.MySQLFlavor)) {
	for _, flavor := range harness.MySQLFlavors() {
		b.Run(string(flavor), func(b *testing.B) { benchmark(b, flavor) })
	}
}

// compareMySQLRuns is compareRuns with the further targets of MySQL.
func (f *figures) compareMySQLRuns(speedup float64) {
	f.targets["Headgate, peak MB"] = atMost(150)
	f.compare("speed against the bare client", "Headgate, rows/s", "bare client, rows/s", target{})
	f.compareRuns(speedup)
}

// BenchmarkMySQLStream has each contender drain the same backlog in the binlog.
func BenchmarkMySQLStream(b *testing.B) {
	eachFlavor(b, func(b *testing.B, flavor harness.MySQLFlavor) {
		contenders := throughputContenders(b)
		isFirstWork := true
		for _, work := range []struct {
			name                 string
			rows, perTransaction int
			speedup              float64
		}{
			{"large", harness.Million / 2, mostPerTransaction, 8},
			{"single-row", harness.Million / 10, 1, 6},
		} {
			b.Run(work.name, func(b *testing.B) {
				f := newFigures(b)
				rows := *mySQLScale * work.rows
				drainBacklogs(b, f, contenders, benchMySQL(b, flavor), rows, work.perTransaction)
				f.compareMySQLRuns(work.speedup)
				if isFirstWork {
					f.compareMemory()
				}
				isFirstWork = false
			})
		}
	})
}

// BenchmarkMySQLCopy has each contender make its first copy of one table.
func BenchmarkMySQLCopy(b *testing.B) {
	eachFlavor(b, func(b *testing.B, flavor harness.MySQLFlavor) {
		f := newFigures(b)
		rows := *mySQLScale * harness.Million
		copyTable(b, f, benchMySQL(b, flavor), harness.Million/4, rows)
		f.compareMySQLRuns(5)
		f.compareMemory()
	})
}
