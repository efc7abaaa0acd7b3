package standalone

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/headgate-cdc/headgate/dataplane/format"
)

// Record is what a Kafka record would be. It borrows nothing.
type Record struct {
	Topic string `json:"topic"`
	// Key is nil for a table that has none, and Value for a tombstone.
	Key     json.RawMessage   `json:"key"`
	Value   json.RawMessage   `json:"value"`
	Headers map[string]string `json:"headers"`
}

// Handler takes records in order, and must end with ctx. After a connectors.StatusError they come again.
// Any other error ends the run.
type Handler func(ctx context.Context, records []Record) error

func recordsOf(batches format.Batches) (records []Record) {
	for _, batch := range batches {
		for i := range batch.Records {
			r := &batch.Records[i]
			record := Record{
				Topic:   r.Topic.Name,
				Key:     bytes.Clone(batch.Bytes(r.Key)),
				Value:   bytes.Clone(batch.Bytes(r.Value)),
				Headers: map[string]string{},
			}
			for _, header := range batch.Headers(r) {
				record.Headers[header.Name] = string(batch.Bytes(header.Value))
			}
			records = append(records, record)
		}
	}
	return records
}

// printTo writes JSON lines. It does not end with its context: nothing can take back a write that is stuck.
func printTo(out io.Writer) Handler {
	return func(_ context.Context, records []Record) error {
		var lines bytes.Buffer
		encoder := json.NewEncoder(&lines)
		encoder.SetEscapeHTML(false)
		for _, record := range records {
			if err := encoder.Encode(record); err != nil {
				return fmt.Errorf("encode a record: %w", err)
			}
		}
		if _, err := lines.WriteTo(out); err != nil {
			return fmt.Errorf("write the records: %w", err)
		}
		if file, ok := out.(*os.File); ok {
			_ = file.Sync() // This fails for all but a regular file.
		}
		return nil
	}
}
