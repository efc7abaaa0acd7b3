package postgres

import "github.com/headgate-cdc/headgate/dataplane/source/postgres/pgdb"

func init() { pgdb.Moved = Adapter{} }
