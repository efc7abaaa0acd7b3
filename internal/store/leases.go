package store

import "time"

// LeaseTimeout is how long a worker may be silent before its leases end.
const LeaseTimeout = 10 * time.Second

// LeaseKind is a kind of thing that workers lease.
type LeaseKind string

// ConnectorLease is the kind of a connector's lease, whose id is the connector's.
const ConnectorLease LeaseKind = "connector"
