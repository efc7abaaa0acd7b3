// Package sse writes and reads server-sent events.
package sse

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// Stream is an answer that has begun.
type Stream struct {
	w       http.ResponseWriter
	control *http.ResponseController
}

// Begin sets the headers of a stream.
func Begin(w http.ResponseWriter) Stream {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold the events back
	return Stream{w, http.NewResponseController(w)}
}

var lineEnds = strings.NewReplacer("\r\n", "\ndata: ", "\r", "\ndata: ", "\n", "\ndata: ")

// Send writes an event, of the default kind if that is empty. A failure shows in Flush.
func (s Stream) Send(kind string, data []byte) {
	// A reader that has stalled must not hold the stream open for ever.
	_ = s.control.SetWriteDeadline(time.Now().Add(time.Minute))
	if kind != "" {
		fmt.Fprintf(s.w, "event: %s\n", kind)
	}
	fmt.Fprintf(s.w, "data: %s\n\n", lineEnds.Replace(string(data)))
}

// Flush also writes a comment, which keeps proxies from ending a quiet stream.
func (s Stream) Flush() error {
	_ = s.control.SetWriteDeadline(time.Now().Add(time.Minute))
	if _, err := io.WriteString(s.w, ":\n\n"); err != nil {
		return err
	}
	return s.control.Flush()
}

// Read passes on each event of a stream that Send has written, until visit returns false or the stream ends.
func Read(stream io.Reader, visit func(kind string, data []byte) bool) error {
	var kind string
	var lines [][]byte
	for reader := bufio.NewReader(stream); ; {
		line, err := reader.ReadBytes('\n')
		if err != nil {
			return err
		}
		switch name, value, _ := bytes.Cut(line[:len(line)-1], []byte(": ")); {
		case string(name) == "event":
			kind = string(value)
		case string(name) == "data":
			lines = append(lines, value)
		case len(name) == 0 && lines != nil:
			if !visit(kind, bytes.Join(lines, []byte("\n"))) {
				return nil
			}
			kind, lines = "", nil
		}
	}
}
