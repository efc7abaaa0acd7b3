package sse

import (
	"errors"
	"io"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestEventsComeBackAndDataCannotForgeOne(t *testing.T) {
	response := httptest.NewRecorder()
	stream := Begin(response)
	stream.Send("record", []byte("a\r\n\revent: forged"))
	if err := stream.Flush(); err != nil || !response.Flushed {
		t.Fatalf("not flushed: %v", err)
	}
	stream.Send("", nil)

	var got []string
	err := Read(response.Body, func(kind string, data []byte) bool {
		got = append(got, kind+"="+string(data))
		return true
	})
	if !errors.Is(err, io.EOF) || !slices.Equal(got, []string{"record=a\n\nevent: forged", "="}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestReadStopsWhenAskedAndDropsAnUnfinishedEvent(t *testing.T) {
	const text = "data: 1\n\ndata: 2\n\ndata: 3\n"
	for goOn, want := range map[bool]string{true: "12", false: "1"} {
		got := ""
		err := Read(strings.NewReader(text), func(_ string, data []byte) bool {
			got += string(data)
			return goOn
		})
		if got != want || (err != nil) != goOn {
			t.Errorf("got %q, %v", got, err)
		}
	}
}
