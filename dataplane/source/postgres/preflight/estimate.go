package preflight

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/zstd"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	estimateTimeout = 10 * time.Second
	// The largest tables are sampled, and the others are taken to be like them.
	sampledTables = 20
	sampledPages  = 200
	sampledRows   = 1000
	sampledChars  = 8 << 10 // This is for each row.

	// envelopeBytes is what is left of a record's key, headers and envelope after compression.
	envelopeBytes = 7
	// worstGrowth bounds a snapshot's size, as a multiple of its tables' size on the source's disk.
	worstGrowth = 2
)

var sampleCompressor = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithEncoderConcurrency(1),
		zstd.WithAllLitEntropyCompression(true),
	)
})

// sizedPart is a part of a table, with the columns that are sent of it.
type sizedPart struct {
	part         pgdb.Part
	table        uint32
	columns      []string
	rowFilter    string
	pages, bytes int64
}

// extent is an estimated number of rows, and the bytes that they would take in Kafka.
type extent struct{ rows, bytes float64 }

// estimateSnapshot estimates what a snapshot of some tables would add to the tenant's storage.
// If that fails, it only warns, since the snapshot is still held to the storage limit.
func (p *preflight) estimateSnapshot(ctx context.Context, tables []source.SelectedTable) {
	ctx, cancel := context.WithTimeout(ctx, estimateTimeout)
	defer cancel()
	estimate, err := p.sampleTables(ctx, tables)
	p.found.Snapshot = estimate
	if err != nil && len(p.found.Checks.Failed()) == 0 {
		p.warn("storage", "Check again.",
			"The size of the first snapshot could not be estimated. %s", pgdb.Diagnose(err).Message)
	}
}

// sampleTables returns the zero Estimate, and reads no rows, if the tables are small enough to fit in any case.
func (p *preflight) sampleTables(ctx context.Context, tables []source.SelectedTable) (source.Estimate, error) {
	sizes, err := pgdb.ReadTableBytes(ctx, p.conn, oidsOf(tables))
	if err != nil {
		return source.Estimate{}, err
	}
	var diskBytes float64
	for _, size := range sizes {
		diskBytes += float64(size)
	}
	if diskBytes == 0 || diskBytes*worstGrowth <= float64(p.options.Room) {
		return source.Estimate{}, nil
	}
	largestFirst := func(a, b source.SelectedTable) int {
		return cmp.Compare(sizes[pgdb.OID(b.ID)], sizes[pgdb.OID(a.ID)])
	}
	tables = slices.SortedFunc(slices.Values(tables), largestFirst)
	parts, err := p.largestParts(ctx, tables[:min(len(tables), sampledTables)])
	if err != nil {
		return source.Estimate{}, err
	}

	var total extent
	var sampledDiskBytes float64
	for _, part := range parts {
		sampled, err := p.samplePart(ctx, part, false)
		if pgdb.IsUnresolvedName(err) {
			sampled, err = p.samplePart(ctx, part, true)
		}
		if err != nil {
			return source.Estimate{}, err
		}
		total.rows += sampled.rows
		total.bytes += sampled.bytes
		sampledDiskBytes += float64(part.bytes)
	}
	const largest = 1 << 60 // This keeps the conversions from overflowing.
	scale := diskBytes / max(sampledDiskBytes, 1)
	return source.Estimate{
		Rows:  int64(min(total.rows*scale, largest)),
		Bytes: tenants.Size(min(total.bytes*scale, largest)),
	}, nil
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
		oid := pgdb.OID(table.ID)
		_, parts, err := pgdb.ReadParts(ctx, p.conn, oid)
		if err != nil {
			return nil, err
		}
		columns := published[oid].Columns
		if columns == nil {
			columns = slices.Sorted(maps.Keys(table.Columns))
		}
		columns = slices.DeleteFunc(columns, func(column string) bool { return !table.Entry.Keeps(column) })
		rowFilter := published[oid].RowFilter
		for _, part := range parts {
			sized = append(sized, sizedPart{part: part, table: oid, columns: columns, rowFilter: rowFilter})
			oids = append(oids, part.OID)
		}
	}
	pages, err := pgdb.SumOverLeaves(ctx, p.conn, oids, `pg_relation_size(oid) / current_setting('block_size')::int`)
	if err != nil {
		return nil, fmt.Errorf("count pages: %w", err)
	}
	bytes, err := pgdb.ReadTableBytes(ctx, p.conn, oids)
	if err != nil {
		return nil, err
	}
	for i, oid := range oids {
		sized[i].pages = pages[oid]
		sized[i].bytes = bytes[oid]
	}
	slices.SortFunc(sized, func(a, b sizedPart) int { return cmp.Compare(b.bytes, a.bytes) })
	return sized[:min(len(sized), sampledTables)], nil
}

// samplePart samples in a transaction of its own, under the application's search_path if asked to.
func (p *preflight) samplePart(ctx context.Context, part sizedPart, applicationPath bool) (extent, error) {
	var sampled extent
	err := pgx.BeginTxFunc(ctx, p.conn, pgx.TxOptions{AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) (err error) {
		if applicationPath {
			if err := pgdb.UseApplicationPath(ctx, tx, part.table); err != nil {
				return err
			}
		}
		sampled, err = estimatePart(ctx, tx, part)
		return err
	})
	return sampled, err
}

// estimatePart counts the rows in a sample of a part's pages, and measures how some of those rows compress.
func estimatePart(ctx context.Context, q pgdb.Querier, sized sizedPart) (extent, error) {
	relation, within, err := sized.part.From(ctx, q)
	if err != nil {
		return extent{}, err
	}
	fraction := min(sampledPages/float64(max(sized.pages, 1)), 1)
	sample := fmt.Sprintf("SELECT %s FROM %s TABLESAMPLE SYSTEM (%g) REPEATABLE (0) WHERE (%s) AND (%s)",
		pgdb.QuoteNames(sized.columns), relation, 100*fraction, within, cmp.Or(sized.rowFilter, "true"))
	var count int64
	if err := q.QueryRow(ctx, "SELECT count(*) FROM ("+sample+") sample").Scan(&count); err != nil {
		return extent{}, fmt.Errorf("count sampled rows: %w", err)
	}
	if count <= 0 {
		return extent{}, nil
	}
	text, averageLength, err := renderRows(ctx, q, sample, count)
	if err != nil {
		return extent{}, err
	}
	if len(text) == 0 {
		return extent{}, nil
	}
	compressor, err := sampleCompressor()
	if err != nil {
		return extent{}, fmt.Errorf("make compressor: %w", err)
	}
	ratio := float64(len(compressor.EncodeAll(text, nil))) / float64(len(text))
	rows := float64(count) / fraction
	return extent{rows: rows, bytes: rows * (averageLength*ratio + envelopeBytes)}, nil
}

// renderRows draws some of the count rows of a query at random. It returns the beginnings of their JSON, joined,
// and the average length of a whole row's JSON.
func renderRows(
	ctx context.Context, q pgdb.Querier, sample string, count int64,
) (text []byte, averageLength float64, err error) {
	// The rows are drawn from all of the sample's pages. OFFSET 0 has each of them rendered only once.
	query := fmt.Sprintf(`SELECT left(json, %d), octet_length(json) FROM (
		SELECT pg_catalog.to_json(drawn.*)::text
			FROM (SELECT * FROM (%s) sample WHERE random() < %g LIMIT %d) drawn OFFSET 0) rendered(json)`,
		sampledChars, sample, sampledRows/float64(count), sampledRows)
	rows, _ := q.Query(ctx, query)
	var beginning []byte
	var length, totalLength, drawn float64
	_, err = pgx.ForEachRow(rows, []any{&beginning, &length}, func() error {
		text = append(text, beginning...)
		totalLength += length
		drawn++
		if len(text) > utf8.UTFMax*sampledChars*sampledRows {
			return connectors.Retry("The source sent more than it was asked for.")
		}
		return nil
	})
	if err != nil {
		return nil, 0, fmt.Errorf("read sampled rows: %w", err)
	}
	return text, totalLength / max(drawn, 1), nil
}
