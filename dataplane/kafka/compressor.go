package kafka

import (
	"bytes"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/tenants"
)

// zstd is shared by all producers: one each would take most of a worker's memory.
var zstd = sync.OnceValues(func() (kgo.Compressor, error) {
	const fastest = 1
	return kgo.DefaultCompressor(kgo.ZstdCompression().WithLevel(fastest))
})

// batchOverhead is a record batch's header and its transaction's marker.
const batchOverhead = 61 + 78

// countingCompressor adds up what batches take on a broker's disk. The client's own hook would tell
// us only some time after the commit.
type countingCompressor struct {
	kgo.Compressor
	stored atomic.Int64
}

func (c *countingCompressor) Compress(dst *bytes.Buffer, src []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	compressed, codec := c.Compressor.Compress(dst, src, flags...)
	size := len(src)
	if compressed != nil {
		size = min(size, len(compressed))
	}
	c.stored.Add(int64(size + batchOverhead))
	return compressed, codec
}

// Stored returns the bytes that the producer has added to Kafka since the last call.
func (p *Producer) Stored() tenants.Size { return tenants.Size(p.compressor.stored.Swap(0)) }

// MostStored returns the most that records can add to Kafka: each uncompressed, in a batch of its own.
func MostStored(tally format.Tally) tenants.Size {
	const recordFraming = 48
	return tenants.Size(tally.Bytes + tally.Events*(recordFraming+batchOverhead))
}
