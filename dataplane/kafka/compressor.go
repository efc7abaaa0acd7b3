package kafka

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/tenants"
)

// sharedEncoder serves all producers, because one for each would take most of a worker's memory.
var sharedEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithWindowSize(64<<10),
		zstd.WithEncoderCRC(false), // Kafka has a checksum of its own.
	)
})

// batchOverhead is the size of a record batch's header and its transaction's marker.
const batchOverhead = 61 + 78

// countingCompressor adds up what batches take on a broker's disk. The client's own hook reports
// that too late, some time after the commit.
type countingCompressor struct {
	encoder *zstd.Encoder
	stored  atomic.Int64
}

// Compress implements kgo.Compressor.
func (c *countingCompressor) Compress(
	dst *bytes.Buffer, src []byte, _ ...kgo.CompressFlag,
) ([]byte, kgo.CompressionCodecType) {
	dst.Grow(len(src) / 4) // Most batches shrink to less than this.
	compressed := c.encoder.EncodeAll(src, dst.AvailableBuffer())
	c.stored.Add(int64(min(len(src), len(compressed)) + batchOverhead))
	return compressed, kgo.CodecZstd
}

// Stored returns the bytes that the producer has added to Kafka since the last call.
func (p *Producer) Stored() tenants.Size { return tenants.Size(p.compressor.stored.Swap(0)) }

// MostStored returns the most that records can add to Kafka: each uncompressed, in a batch of its own.
func MostStored(tally format.Tally) tenants.Size {
	const recordFraming = 48
	return tenants.Size(tally.Bytes + tally.Events*(recordFraming+batchOverhead))
}
