package connectors

import (
	"github.com/headgate-cdc/headgate/tenants"
)

// Notification is an event that a pipeline reports, for the activity log.
// It holds no row data, except for a verification's keys.
type Notification struct {
	// Serial rises by one with each of a connector's notifications.
	Serial  int64        `json:"serial"`
	Kind    tenants.Kind `json:"kind"`
	Message string       `json:"message"`
	// Verification is set if the notification reports the end of one.
	Verification *Verification `json:"verification,omitempty"`
}
