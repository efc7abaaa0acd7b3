// Package adapters lists the kinds of database that Headgate can read.
package adapters

import (
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql"
	"github.com/headgate-cdc/headgate/dataplane/source/postgres"
)

// For returns the adapter for a source whose spec is valid.
func For(src connectors.Source) source.Adapter {
	if src.Kind() == connectors.MySQL {
		return mysql.Adapter{}
	}
	return postgres.Adapter{}
}
