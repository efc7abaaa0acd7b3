package source

// Provisioner is the part of an Adapter that checks a database and manages what a connector keeps on it.
type Provisioner interface{}
