package pgdb

import (
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/connection"
)

func configureTLS(
	config *pgconn.Config, address connectors.Address, at connectors.Endpoint, pem connectors.TLS,
) (err error) {
	mode := connection.SSLMode(address, at, pem)
	config.Fallbacks = nil
	if mode == connectors.SSLPrefer {
		config.Fallbacks = []*pgconn.FallbackConfig{{Host: at.Host, Port: at.Port}}
	}
	config.TLSConfig, err = connection.TLSConfig(mode, at, pem)
	return err
}
