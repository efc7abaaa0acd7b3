// Package postgres is the adapter for PostgreSQL.
package postgres

// Adapter is PostgreSQL's source.Adapter.
type Adapter struct{}
