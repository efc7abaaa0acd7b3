package preflight

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/zstd"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/tenants"
)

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

// sizedPart is a part of a table, with the columns that are sent of it.
type sizedPart struct {
	pgdb.Part
	table        uint32
	columns      []string
	rowFilter    string
	pages, bytes int64
}

// estimateCopy only warns of its own failure: a copy that was not estimated is still held to the limit.
func (p *preflight) estimateCopy(ctx context.Context, tables []source.SelectedTable) {
	ctx, cancel := context.WithTimeout(ctx, estimateTimeout)
	defer cancel()
	var err error
	if p.found.Snapshot, err = p.sampleTables(ctx, tables); err != nil && len(p.found.Checks.Failed()) == 0 {
		p.found.Checks.Warn("storage", "Check again.", "The size of the first copy could not be estimated. %s", pgdb.Diagnose(err).Message)
	}
}

func (p *preflight) sampleTables(ctx context.Context, tables []source.SelectedTable) (source.Estimate, error) {
	sizes, err := pgdb.ReadTableBytes(ctx, p.conn, oidsOf(tables))
	var total float64
	for _, size := range sizes {
		total += float64(size)
	}
	if err != nil || total*worstGrowth <= float64(p.options.Room) || total == 0 {
		return source.Estimate{}, err
	}
	tables = slices.SortedFunc(slices.Values(tables), func(a, b source.SelectedTable) int { return cmp.Compare(sizes[b.OID], sizes[a.OID]) })
	parts, err := p.largestParts(ctx, tables[:min(len(tables), sampledTables)])
	if err != nil {
		return source.Estimate{}, err
	}

	var rowCount, bytes, sampled float64
	for _, part := range parts {
		r, b, err := p.samplePart(ctx, part, false)
		if pgdb.IsUnresolvedName(err) {
			r, b, err = p.samplePart(ctx, part, true)
		}
		if err != nil {
			return source.Estimate{}, err
		}
		rowCount += r
		bytes += b
		sampled += float64(part.bytes)
	}
	scale := total / max(sampled, 1)
	return source.Estimate{Rows: int64(min(rowCount*scale, 1<<60)), Bytes: tenants.Size(min(bytes*scale, 1<<60))}, nil
}

// largestParts returns the parts of some tables that are to be sampled.
func (p *preflight) largestParts(ctx context.Context, tables []source.SelectedTable) ([]sizedPart, error) {
	published, err := pgdb.ReadPublished(ctx, p.conn, p.spec.Source.Publication)
	if err != nil {
		return nil, err
	}
	var sized []sizedPart
	var oids []uint32
	for _, table := range tables {
		_, parts, err := pgdb.ReadParts(ctx, p.conn, table.OID)
		if err != nil {
			return nil, err
		}
		columns := published[table.OID].Columns
		if columns == nil {
			columns = slices.Sorted(maps.Keys(table.Columns))
		}
		columns = slices.DeleteFunc(columns, func(column string) bool { return !table.Entry.Keeps(column) })
		for _, part := range parts {
			sized = append(sized, sizedPart{Part: part, table: table.OID, columns: columns, rowFilter: published[table.OID].RowFilter})
			oids = append(oids, part.OID)
		}
	}
	pages, pagesErr := pgdb.SumOverLeaves(ctx, p.conn, oids, `pg_relation_size(oid) / current_setting('block_size')::int`)
	bytes, bytesErr := pgdb.ReadTableBytes(ctx, p.conn, oids)
	for i, part := range sized {
		sized[i].pages, sized[i].bytes = pages[part.OID], bytes[part.OID]
	}
	slices.SortFunc(sized, func(a, b sizedPart) int { return cmp.Compare(b.bytes, a.bytes) })
	return sized[:min(len(sized), sampledTables)], cmp.Or(pagesErr, bytesErr)
}

// samplePart samples in a transaction of its own, under the application's search_path if asked to.
func (p *preflight) samplePart(ctx context.Context, part sizedPart, applicationPath bool) (rowCount, bytes float64, err error) {
	err = pgx.BeginTxFunc(ctx, p.conn, pgx.TxOptions{AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) (err error) {
		if applicationPath {
			err = pgdb.UseApplicationPath(ctx, tx, part.table)
		}
		if err == nil {
			rowCount, bytes, err = sampleRows(ctx, tx, part)
		}
		return err
	})
	return rowCount, bytes, err
}

// sampleRows counts the rows of some pages, and compresses some of them as JSON.
func sampleRows(ctx context.Context, q pgdb.Querier, part sizedPart) (rowCount, bytes float64, err error) {
	relation, within, err := part.From(ctx, q)
	if err != nil {
		return 0, 0, err
	}
	fraction := min(sampledPages/float64(max(part.pages, 1)), 1)
	sample := fmt.Sprintf("SELECT %s FROM %s TABLESAMPLE SYSTEM (%g) REPEATABLE (0) WHERE (%s) AND (%s)",
		pgdb.QuoteNames(part.columns), relation, 100*fraction, within, cmp.Or(part.rowFilter, "true"))
	var count int64
	if err := q.QueryRow(ctx, "SELECT count(*) FROM ("+sample+") sample").Scan(&count); err != nil || count <= 0 {
		return 0, 0, err
	}

	// The rows are drawn from all of the pages, and only they are rendered.
	rows, _ := q.Query(ctx, fmt.Sprintf(`SELECT left(json, %d), octet_length(json) FROM (
		SELECT pg_catalog.to_json(drawn.*)::text FROM (SELECT * FROM (%s) sample WHERE random() < %g LIMIT %d) drawn OFFSET 0) rendered(json)`,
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
