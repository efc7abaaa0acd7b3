// Package source declares what Headgate needs of a database. It imports no driver: each kind of database has an adapter in a folder below.
package source

// Adapter is one kind of database.
type Adapter interface {
	Provisioner
}
