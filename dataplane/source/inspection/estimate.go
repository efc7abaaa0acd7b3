package inspection

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/tenants"
)

// The bounds of a sample. The largest tables are sampled, and the others are taken to be like them.
const (
	SampledTables = 20
	SampledRows   = 1000
	SampledChars  = 8 << 10 // This is for each row.
)

const (
	estimateTimeout = 10 * time.Second
	// envelopeBytes is what is left of a record's key, headers and envelope after compression.
	envelopeBytes = 7
	// worstGrowth bounds a snapshot's size, as a multiple of its tables' size on the source's disk.
	worstGrowth = 2
)

// Sampler measures tables for the estimate of a snapshot.
type Sampler interface {
	// DiskBytes returns what each table takes on the source's disk.
	DiskBytes(ctx context.Context, tables []source.SelectedTable) (map[connectors.TableID]int64, error)
	// Sample returns samples of the tables, or of their largest parts.
	Sample(ctx context.Context, tables []source.SelectedTable) ([]Sample, error)
	// Explain words an error of the other methods for the tenant.
	Explain(err error) (check, message, fix string)
}

// Sample is the estimate for a table, or for a part of one.
type Sample struct {
	// DiskBytes is its size on the source.
	DiskBytes int64
	// Rows counts those that would be sent, and RowBytes is the result of CompressedLength for some of them.
	Rows, RowBytes float64
}

var sampleCompressor = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithEncoderConcurrency(1),
		zstd.WithAllLitEntropyCompression(true),
	)
})

// CompressedLength returns what a row would take in Kafka. text has the beginnings of some rows' JSON, joined, and
// must not be empty. averageLength is that of a whole row's JSON.
func CompressedLength(text []byte, averageLength float64) (float64, error) {
	compressor, err := sampleCompressor()
	if err != nil {
		return 0, fmt.Errorf("make compressor: %w", err)
	}
	ratio := float64(len(compressor.EncodeAll(text, nil))) / float64(len(text))
	return averageLength*ratio + envelopeBytes, nil
}

// EstimateSnapshot estimates what the snapshot of the findings' tables would add to the tenant's storage.
// If that fails, it only warns, since the snapshot is still held to the storage limit.
func (in *Inspection) EstimateSnapshot(ctx context.Context, sampler Sampler) {
	if !in.TakesSnapshots() {
		return
	}
	unread := slices.Clone(in.Found.Tables)
	if in.Options.Running {
		unread = slices.DeleteFunc(unread, in.IsRouted)
	}
	ctx, cancel := context.WithTimeout(ctx, estimateTimeout)
	defer cancel()
	estimate, err := in.estimate(ctx, sampler, unread)
	in.Found.Snapshot = estimate
	if err != nil && len(in.Found.Checks.Failed()) == 0 {
		_, message, _ := sampler.Explain(err)
		in.Warn("storage", "Check again.", "The size of the first snapshot could not be estimated. %s", message)
	}
}

// estimate returns the zero Estimate, and reads no rows, if the tables are small enough to fit in any case.
func (in *Inspection) estimate(
	ctx context.Context, sampler Sampler, tables []source.SelectedTable,
) (source.Estimate, error) {
	sizes, err := sampler.DiskBytes(ctx, tables)
	if err != nil {
		return source.Estimate{}, err
	}
	var diskBytes float64
	for _, size := range sizes {
		diskBytes += float64(size)
	}
	if diskBytes == 0 || diskBytes*worstGrowth <= float64(in.Options.Room) {
		return source.Estimate{}, nil
	}
	largestFirst := func(a, b source.SelectedTable) int { return cmp.Compare(sizes[b.ID], sizes[a.ID]) }
	slices.SortFunc(tables, largestFirst)
	samples, err := sampler.Sample(ctx, tables[:min(len(tables), SampledTables)])
	if err != nil {
		return source.Estimate{}, err
	}

	var rows, bytes, sampledDiskBytes float64
	for _, sample := range samples {
		rows += sample.Rows
		bytes += sample.Rows * sample.RowBytes
		sampledDiskBytes += float64(sample.DiskBytes)
	}
	const largest = 1 << 60 // This keeps the conversions from overflowing.
	scale := diskBytes / max(sampledDiskBytes, 1)
	return source.Estimate{
		Rows:  int64(min(rows*scale, largest)),
		Bytes: tenants.Size(min(bytes*scale, largest)),
	}, nil
}
