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
		for i, size := range rapid.SliceOfN(rapid.IntRange(0, memoryBytes), 1, 8).Draw(t, "sizes") {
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

func TestTruncateGoesBackInMemoryAndOnDisk(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var file File
		defer file.Close()
		var whole []byte
		for i, size := range rapid.SliceOfN(rapid.IntRange(0, 2*memoryBytes), 1, 4).Draw(t, "sizes") {
			data := bytes.Repeat([]byte{byte(i)}, size)
			whole = append(whole, data...)
			whole = whole[:rapid.IntRange(0, len(whole)).Draw(t, "kept")]
			if _, err := file.Append(data); err != nil {
				t.Fatal(err)
			}
			if err := file.Truncate(int64(len(whole))); err != nil {
				t.Fatal(err)
			}
			if read, err := io.ReadAll(&file); err != nil || !bytes.Equal(read, whole) {
				t.Fatalf("%d bytes were read of %d: %v", len(read), len(whole), err)
			}
		}
	})
}
