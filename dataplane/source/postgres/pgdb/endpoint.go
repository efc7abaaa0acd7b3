package pgdb

import "github.com/headgate-cdc/headgate/connectors"

// Address returns the parsed connection string.
func (d *DB) Address() connectors.Address { return d.address }

// CurrentEndpoint returns the server that connections go to at present, and the sslmode that they use there.
func (d *DB) CurrentEndpoint(pem connectors.TLS) (connectors.Endpoint, connectors.SSLMode) {
	at := d.locator.current()
	return at, sslMode(d.address, at, pem)
}
