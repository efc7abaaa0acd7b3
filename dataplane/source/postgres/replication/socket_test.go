package replication

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"testing"
	"time"
)

// backlog is a connection on which all is waiting to be read.
type backlog struct {
	net.Conn
	waiting *bytes.Reader
	reads   int
}

func (*backlog) SetReadDeadline(time.Time) error { return nil }

func (b *backlog) Read(p []byte) (int, error) {
	b.reads++
	return b.waiting.Read(p)
}

func TestBacklogIsReadInWholeBuffersWhateverIsAskedFor(t *testing.T) {
	const buffers = 10
	sent := make([]byte, buffers*readBufferBytes)
	_, _ = rand.Read(sent)
	for _, asked := range []int{100, quietBytes - 1, 8192, 2 * readBufferBytes} {
		conn := &backlog{waiting: bytes.NewReader(sent)}
		s := &socket{Conn: conn}
		s.streaming.Store(true)
		var got bytes.Buffer
		_, err := io.CopyBuffer(struct{ io.Writer }{&got}, s, make([]byte, asked))
		if err != nil || !bytes.Equal(got.Bytes(), sent) || conn.reads > buffers+2 {
			t.Errorf("asked for %d at a time: %d bytes in %d reads, %v", asked, got.Len(), conn.reads, err)
		}
	}
}
