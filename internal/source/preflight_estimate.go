package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/zstd"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

// Estimate is the size of a first copy, as Kafka would store it.
type Estimate struct {
	Rows  int64
	Bytes tenants.Size
}

const (
	estimateTimeout = 10 * time.Second
	// The largest tables are sampled, and the others are taken to be like them.
	sampledTables = 20
	sampledPages  = 200
	sampledRows   = 1000
	sampledChars  = 8 << 10 // of each row

	// envelopeBytes is what is left of a record's key, headers and envelope after compression.
	envelopeBytes = 7
	// worstGrowth bounds a copy's size, as a multiple of its tables' size on the source's disk.
	worstGrowth = 2
)

var sampleCompressor = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithAllLitEntropyCompression(true))
})

type tableSize struct {
	oid          uint32
	relation     string // for a FROM clause
	pages, bytes int64
}

// estimateCopy only warns of its own failure: a copy that was not estimated is still held to the limit.
func (p *preflight) estimateCopy(ctx context.Context, tables []Selected) {
	ctx, cancel := context.WithTimeout(ctx, estimateTimeout)
	defer cancel()
	var err error
	if p.found.Copy, err = p.sampleTables(ctx, tables); err != nil && len(p.checks.Failed()) == 0 {
		p.checks.Warn("storage", "Check again.", "The size of the first copy could not be estimated. %s", diagnose(err).message)
	}
}

func (p *preflight) sampleTables(ctx context.Context, tables []Selected) (Estimate, error) {
	rows, _ := p.conn.Query(ctx, `
		SELECT c.oid, CASE c.relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || c.oid::regclass::text,
			sum(pg_relation_size(part))::int8 / current_setting('block_size')::int, sum(pg_table_size(part))::int8
		FROM pg_class c, LATERAL (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid)) parts(part)
		WHERE c.oid = ANY($1) GROUP BY c.oid, c.relkind ORDER BY 4 DESC`, oidsOf(tables))
	var total, sampled float64
	sizes, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (t tableSize, err error) {
		err = row.Scan(&t.oid, &t.relation, &t.pages, &t.bytes)
		total += float64(t.bytes)
		return t, err
	})
	if err != nil || total*worstGrowth <= float64(p.Room) || total == 0 {
		return Estimate{}, err
	}
	published, err := readPublished(ctx, p.conn, p.spec.Source.Publication)
	if err != nil {
		return Estimate{}, err
	}

	var rowCount, bytes float64
	for _, table := range sizes[:min(len(sizes), sampledTables)] {
		r, b, err := p.sampleTable(ctx, table, published[table.oid])
		if err != nil {
			return Estimate{}, err
		}
		rowCount, bytes, sampled = rowCount+r, bytes+b, sampled+float64(table.bytes)
	}
	scale := total / max(sampled, 1)
	return Estimate{int64(min(rowCount*scale, 1<<60)), tenants.Size(min(bytes*scale, 1<<60))}, nil
}

// sampleTable counts the rows of some pages, and compresses some of them as JSON.
func (p *preflight) sampleTable(ctx context.Context, table tableSize, published publishedPart) (rowCount, bytes float64, err error) {
	fraction := min(sampledPages/float64(max(table.pages, 1)), 1)
	columns := slices.Clone(published.Columns)
	for i := range columns {
		columns[i] = connectors.QuoteIdentifier(columns[i])
	}
	sample := fmt.Sprintf("SELECT %s FROM %s TABLESAMPLE SYSTEM (%g) REPEATABLE (0) WHERE %s",
		cmp.Or(strings.Join(columns, ", "), "*"), table.relation, 100*fraction, cmp.Or(published.RowFilter, "true"))
	var count int64
	if err := p.conn.QueryRow(ctx, "SELECT count(*) FROM ("+sample+") sample").Scan(&count); err != nil || count <= 0 {
		return 0, 0, err
	}

	// The rows are drawn from all of the pages, and only they are rendered.
	rows, _ := p.conn.Query(ctx, fmt.Sprintf(`SELECT left(json, %d), octet_length(json) FROM (
		SELECT to_json(drawn.*)::text FROM (SELECT * FROM (%s) sample WHERE random() < %g LIMIT %d) drawn OFFSET 0) rendered(json)`,
		sampledChars, sample, sampledRows/float64(count), sampledRows))
	var text, beginning []byte
	var length, wholeLength, drawn float64
	if _, err := pgx.ForEachRow(rows, []any{&beginning, &length}, func() error {
		if text, wholeLength, drawn = append(text, beginning...), wholeLength+length, drawn+1; len(text) > 4*sampledChars*sampledRows {
			return connectors.Retry("The source sent more than it was asked for.")
		}
		return nil
	}); err != nil || len(text) == 0 {
		return 0, 0, err
	}
	compressor, err := sampleCompressor()
	if err != nil {
		return 0, 0, err
	}
	ratio := float64(len(compressor.EncodeAll(text, nil))) / float64(len(text))
	rowCount = float64(count) / fraction
	return rowCount, rowCount * (wholeLength/drawn*ratio + envelopeBytes), nil
}
