package preflight

import (
	"context"
	"fmt"
	"strings"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/inspection"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/column"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/mydb"
)

// sampledDiskBytes is about how much of one table the server is made to read.
const sampledDiskBytes = 16 << 20

// DiskBytes implements inspection.Sampler.
func (p *preflight) DiskBytes(_ context.Context, tables []source.SelectedTable) (map[connectors.TableID]int64, error) {
	sizes := map[connectors.TableID]int64{}
	for _, table := range tables {
		sizes[table.ID] = p.sizes[table.Name].Bytes
	}
	return sizes, nil
}

// Sample implements inspection.Sampler.
func (p *preflight) Sample(
	ctx context.Context, tables []source.SelectedTable,
) (samples []inspection.Sample, err error) {
	samples = make([]inspection.Sample, len(tables))
	for i, table := range tables {
		samples[i], err = p.sampleTable(ctx, p.tables[table.Name].table, table.Entry.Choice)
		if err != nil {
			return nil, err
		}
	}
	return samples, nil
}

// sampleTable takes the number of rows from the statistics, and their size from the first of them. The server has no
// cheap way to draw rows at random.
func (p *preflight) sampleTable(
	ctx context.Context, t *mydb.Table, choice connectors.Choice,
) (inspection.Sample, error) {
	size := p.sizes[t.Name]
	sample := inspection.Sample{DiskBytes: size.Bytes}
	condition := "TRUE"
	if choice.Where != "" {
		bound, err := bindFilter(t, choice.Where)
		if err != nil {
			return sample, err
		}
		condition = bound.SQL()
	}
	diskBytesPerRow := max(size.Bytes/max(size.Rows, 1), 1)
	limit := min(sampledDiskBytes/diskBytesPerRow+1, inspection.SampledRows)
	rows, err := p.conn.Query(ctx,
		fmt.Sprintf("SELECT %s, %s FROM %s LIMIT %d", renderRow(t, choice), condition, mydb.QuoteTable(t.Name), limit))
	if err != nil {
		return sample, fmt.Errorf("read sampled rows: %w", err)
	}

	var text []byte
	var length, matching float64
	for _, row := range rows {
		text = append(text, row.Text(0)...)
		length += float64(row.Int(1))
		matching += float64(row.Int(2))
	}
	if len(text) == 0 {
		return sample, nil
	}
	count := float64(len(rows))
	sample.RowBytes, err = inspection.CompressedLength(text, length/count)
	if err != nil {
		return sample, err
	}
	sample.Rows = max(float64(size.Rows), count) * matching / count
	if choice.Where == "" {
		return sample, nil
	}
	// The first rows say little of a condition on the key, but the planner knows how many rows a range has.
	planned, err := p.plannedRows(ctx, t.Name, condition)
	sample.Rows = min(sample.Rows, planned)
	return sample, err
}

// renderRow returns two expressions: the beginning of a text that is much like a row's JSON, and its whole length.
func renderRow(t *mydb.Table, choice connectors.Choice) string {
	parts := []string{"'}'"}
	lengths := []string{"1"}
	for _, name := range columnNames(t) {
		if !choice.Keeps(name) {
			continue
		}
		label := `,"` + name + `":`
		value := "IFNULL(CAST(" + column.QuoteName(name) + " AS BINARY), 'null')"
		parts = append(parts, mydb.QuoteString(label), fmt.Sprintf("LEFT(%s, %d)", value, inspection.SampledChars))
		lengths = append(lengths, fmt.Sprintf("%d + LENGTH(%s)", len(label), value))
	}
	return fmt.Sprintf("LEFT(CONCAT(%s), %d), %s",
		strings.Join(parts, ", "), inspection.SampledChars, strings.Join(lengths, " + "))
}

// plannedRows returns how many rows the server expects to read for a condition.
func (p *preflight) plannedRows(ctx context.Context, table connectors.TableName, condition string) (float64, error) {
	plan, err := p.conn.QueryRow(ctx,
		"EXPLAIN FORMAT=TRADITIONAL SELECT 1 FROM "+mydb.QuoteTable(table)+" WHERE "+condition)
	if err != nil {
		return 0, fmt.Errorf("plan row filter: %w", err)
	}
	rowsAt := 9
	if p.conn.Server.IsMariaDB { // It has no field for partitions.
		rowsAt = 8
	}
	return float64(plan.Int(rowsAt)), nil
}
