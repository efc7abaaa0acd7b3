package pgdb

import (
	"bytes"
	"errors"
	"io"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/headgate-cdc/headgate/dataplane/source/connection"
)

func TestLargeMessageIsHeldUntilTheDriverReadsOnOrElseRefused(t *testing.T) {
	const allowed = 2 * connection.LargeMessageBytes
	sizes := []int{0, 10, connection.LargeMessageBytes + 1, allowed, 3, 20_000, 20_000, allowed + 1}
	var wire []byte
	for _, size := range sizes {
		wire, _ = (&pgproto3.CopyData{Data: bytes.Repeat([]byte{0x01}, size)}).Encode(wire)
	}
	for name, from := range map[string]io.Reader{
		"whole":        bytes.NewReader(wire),
		"byte by byte": iotest.OneByteReader(bytes.NewReader(wire)),
	} {
		held := 0
		frontend := pgproto3.NewFrontend(&meter{from: from, hold: func(bytes int) bool {
			held = bytes
			return bytes <= allowed
		}}, io.Discard)
		var err error
		for _, size := range sizes {
			_, err = frontend.Receive()
			if err != nil {
				break
			}
			tooLittle := size > connection.LargeMessageBytes && held < size
			notReleased := size == 20_000 && held > 0
			if tooLittle || notReleased {
				t.Errorf("%s: %d are held for a message of %d", name, held, size)
			}
		}
		if !errors.Is(err, connection.ErrNoMemory) {
			t.Errorf("%s: it ends with %v", name, err)
		}
	}
}
