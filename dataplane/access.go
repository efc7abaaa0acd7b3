package dataplane

import "github.com/headgate-cdc/headgate/dataplane/managed"

// Access lasts only until its users name managed.Access.
type Access = managed.Access
