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

// writeTimeout keeps a reader that has stalled from holding a stream open for ever.
const writeTimeout = time.Minute

// Stream is a response that carries events.
type Stream struct {
	w       http.ResponseWriter
	control *http.ResponseController
}

// Begin sets the headers of a stream.
func Begin(w http.ResponseWriter) Stream {
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	w.Header().Set("X-Accel-Buffering", "no") // Without this, nginx would hold the events back.
	return Stream{w, http.NewResponseController(w)}
}

var lineEnds = strings.NewReplacer("\r\n", "\ndata: ", "\r", "\ndata: ", "\n", "\ndata: ")

// Send writes an event, of the default kind if that is empty. A failure shows in Flush.
func (s Stream) Send(kind string, data []byte) {
	_ = s.control.SetWriteDeadline(time.Now().Add(writeTimeout))
	if kind != "" {
		fmt.Fprintf(s.w, "event: %s\n", kind)
	}
	fmt.Fprintf(s.w, "data: %s\n\n", lineEnds.Replace(string(data)))
}

// Flush sends what has been written. It adds a comment line, which keeps proxies from ending a quiet stream.
func (s Stream) Flush() error {
	_ = s.control.SetWriteDeadline(time.Now().Add(writeTimeout))
	if _, err := io.WriteString(s.w, ":\n\n"); err != nil {
		return err
	}
	return s.control.Flush()
}

// Read calls visit for each event of a stream that Send has written. It returns nil if visit returns false,
// and io.EOF if the stream ends.
func Read(stream io.Reader, visit func(kind string, data []byte) bool) error {
	reader := bufio.NewReader(stream)
	var kind string
	var dataLines [][]byte
	for {
		line, err := reader.ReadBytes('\n')
		if err != nil {
			return err
		}
		name, value, _ := bytes.Cut(line[:len(line)-1], []byte(": "))
		switch {
		case string(name) == "event":
			kind = string(value)
		case string(name) == "data":
			dataLines = append(dataLines, value)
		case len(name) == 0 && dataLines != nil: // An empty line ends an event.
			if !visit(kind, bytes.Join(dataLines, []byte("\n"))) {
				return nil
			}
			kind = ""
			dataLines = nil
		}
	}
}
