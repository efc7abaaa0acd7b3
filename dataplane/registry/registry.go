// Package registry gives Avro schemas their ids, in a topic or at a server with Confluent's API.
package registry

import (
	"context"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/avro"
)

// Registry is safe for concurrent use. Its errors are in a tenant's terms.
type Registry interface {
	// Register returns the id of a schema, which it adds to the subject unless that has it.
	Register(ctx context.Context, subject, schema string) (int32, error)
	// Schema returns "" for an id that it does not know.
	Schema(ctx context.Context, id int32) (string, error)
	Close()
}

// Version is one schema of one subject, as Confluent's API shows it.
type Version struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
	ID      int32  `json:"id"`
	Schema  string `json:"schema"`
}

// Decoder returns one for the records of a format, which lasts as long as ctx.
func Decoder(ctx context.Context, r Registry, format connectors.FormatOptions) *avro.Decoder {
	return &avro.Decoder{Find: func(id int32) (string, error) {
		if !format.UsesAvro() {
			return "", nil
		}
		return r.Schema(ctx, id)
	}}
}
