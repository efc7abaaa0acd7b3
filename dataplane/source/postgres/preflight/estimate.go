package preflight

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/inspection"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"
)

const sampledPages = 200

// sizedPart is a part of a table, with the columns that are sent of it.
type sizedPart struct {
	part         pgdb.Part
	table        uint32
	columns      []string
	rowFilter    string
	pages, bytes int64
}

// DiskBytes implements inspection.Sampler.
func (p *preflight) DiskBytes(
	ctx context.Context, tables []source.SelectedTable,
) (map[connectors.TableID]int64, error) {
	byOID, err := pgdb.ReadTableBytes(ctx, p.conn, oidsOf(tables))
	if err != nil {
		return nil, err
	}
	sizes := map[connectors.TableID]int64{}
	for oid, size := range byOID {
		sizes[pgdb.TableID(oid)] = size
	}
	return sizes, nil
}

// Sample implements inspection.Sampler.
func (p *preflight) Sample(ctx context.Context, tables []source.SelectedTable) ([]inspection.Sample, error) {
	parts, err := p.largestParts(ctx, tables)
	if err != nil {
		return nil, err
	}
	samples := make([]inspection.Sample, len(parts))
	for i, part := range parts {
		samples[i], err = p.samplePart(ctx, part, false)
		if pgdb.IsUnresolvedName(err) {
			samples[i], err = p.samplePart(ctx, part, true)
		}
		if err != nil {
			return nil, err
		}
		samples[i].DiskBytes = part.bytes
	}
	return samples, nil
}

// largestParts returns the parts of some tables that are to be sampled.
func (p *preflight) largestParts(ctx context.Context, tables []source.SelectedTable) ([]sizedPart, error) {
	published, err := pgdb.ReadPublished(ctx, p.conn, p.Spec.Source.Publication)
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
	return sized[:min(len(sized), inspection.SampledTables)], nil
}

// samplePart samples in a transaction of its own, under the application's search_path if asked to.
func (p *preflight) samplePart(ctx context.Context, part sizedPart, applicationPath bool) (inspection.Sample, error) {
	var sampled inspection.Sample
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
func estimatePart(ctx context.Context, q pgdb.Querier, sized sizedPart) (inspection.Sample, error) {
	relation, within, err := sized.part.From(ctx, q)
	if err != nil {
		return inspection.Sample{}, err
	}
	fraction := min(sampledPages/float64(max(sized.pages, 1)), 1)
	sample := fmt.Sprintf("SELECT %s FROM %s TABLESAMPLE SYSTEM (%g) REPEATABLE (0) WHERE (%s) AND (%s)",
		pgdb.QuoteNames(sized.columns), relation, 100*fraction, within, cmp.Or(sized.rowFilter, "true"))
	var count int64
	if err := q.QueryRow(ctx, "SELECT count(*) FROM ("+sample+") sample").Scan(&count); err != nil {
		return inspection.Sample{}, fmt.Errorf("count sampled rows: %w", err)
	}
	if count <= 0 {
		return inspection.Sample{}, nil
	}
	text, averageLength, err := renderRows(ctx, q, sample, count)
	if err != nil {
		return inspection.Sample{}, err
	}
	if len(text) == 0 {
		return inspection.Sample{}, nil
	}
	rowBytes, err := inspection.CompressedLength(text, averageLength)
	return inspection.Sample{Rows: float64(count) / fraction, RowBytes: rowBytes}, err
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
		inspection.SampledChars, sample, inspection.SampledRows/float64(count), inspection.SampledRows)
	rows, _ := q.Query(ctx, query)
	var beginning []byte
	var length, totalLength, drawn float64
	_, err = pgx.ForEachRow(rows, []any{&beginning, &length}, func() error {
		text = append(text, beginning...)
		totalLength += length
		drawn++
		if len(text) > utf8.UTFMax*inspection.SampledChars*inspection.SampledRows {
			return connectors.Retry("The source sent more than it was asked for.")
		}
		return nil
	})
	if err != nil {
		return nil, 0, fmt.Errorf("read sampled rows: %w", err)
	}
	return text, totalLength / max(drawn, 1), nil
}
