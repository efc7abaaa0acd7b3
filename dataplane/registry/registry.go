// Package registry gives Avro schemas their ids, in a topic or at a server with Confluent's API.
package registry

import (
	"context"
	"net"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/avro"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
)

// Registry stores schemas under ids. It is safe for concurrent use, and its errors can be shown to a tenant.
type Registry interface {
	// Register returns the id of a schema, and adds it to the subject if it is new there.
	Register(ctx context.Context, subject, schema string) (int32, error)
	// Schema returns "" for an id that it does not know.
	Schema(ctx context.Context, id int32) (string, error)
	Close()
}

// DialFunc opens a connection to a registry. A tenant chooses the address, so it should be the address guard's.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Open returns the registry at a URL, or the one that is kept in schemaTopic if the URL is empty. It does no I/O.
func Open(url string, dial DialFunc, cluster kafka.Cluster, schemaTopic string) Registry {
	if url != "" {
		return At(url, dial)
	}
	return InTopic(cluster, schemaTopic)
}

// Version is one schema of one subject, as Confluent's API shows it.
type Version struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
	ID      int32  `json:"id"`
	Schema  string `json:"schema"`
}

// Decoder returns a decoder for the records of a format. It can look up schemas until ctx ends.
func Decoder(ctx context.Context, r Registry, format connectors.FormatOptions) *avro.Decoder {
	return &avro.Decoder{Find: func(id int32) (string, error) {
		if !format.UsesAvro() {
			return "", nil
		}
		return r.Schema(ctx, id)
	}}
}
