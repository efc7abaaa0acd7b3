package spill

import (
	"bytes"
	"io"
	"testing"

	"pgregory.net/rapid"
)

func TestBytesComeBackFromMemoryAndFromDisk(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var file File
		defer file.Close()
		var whole, read []byte
		var spans []Span
		for i, size := range rapid.SliceOfN(rapid.IntRange(0, MemoryBytes), 1, 8).Draw(t, "sizes") {
			data := bytes.Repeat([]byte{byte(i)}, size)
			span, err := file.Append(data)
			if err != nil {
				t.Fatal(err)
			}
			whole = append(whole, data...)
			spans = append(spans, span)
			more, err := io.ReadAll(&file)
			if err != nil {
				t.Fatal(err)
			}
			read = append(read, more...)
		}
		if !bytes.Equal(read, whole) {
			t.Fatal("reading between the writes gives other bytes")
		}
		for _, span := range spans {
			if data, err := file.Bytes(span); err != nil || !bytes.Equal(data, whole[span.At:][:span.Size]) {
				t.Fatalf("the span %v has other bytes (%v)", span, err)
			}
		}
	})
}
