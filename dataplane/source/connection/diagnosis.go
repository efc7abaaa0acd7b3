package connection

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/egress"
)

// MaxMessageBytes bounds the memory that a server can make Headgate use for one message, such as one row.
const MaxMessageBytes = 128 << 20

// LargeMessageBytes is the size beyond which a message needs an Allowance.
const LargeMessageBytes = 1 << 20

// Allowance sets memory aside for a message until release is called. It returns nil if there is none.
type Allowance func(bytes int) (release func())

// The errors that mean the same for every kind of database.
var (
	// ErrNoMemory says that an Allowance was refused.
	ErrNoMemory = connectors.Retry("The worker has no memory to spare for a row of over 1 MiB just now. " +
		"Nothing is lost; if this lasts, tell the operator.")
	// ErrFailedOver says that what was begun on one server must begin again on another.
	ErrFailedOver = connectors.Retry("The source has failed over. Headgate goes on with its new primary.")
)

// CheckAddress is the fix for a server that cannot be reached.
const CheckAddress = "Check the host and port in source.url, and that the server and its firewall let Headgate in."

// Diagnosis describes an error to the tenant. It never quotes a network error, whose text can hold the operator's
// addresses.
type Diagnosis struct {
	State connectors.State
	// Check is the name of the preflight check that the error fails.
	Check        string
	Message, Fix string
}

// Blocked returns the diagnosis of an error that needs a person.
func Blocked(check, message, fix string) Diagnosis {
	return Diagnosis{State: connectors.Blocked, Check: check, Message: message, Fix: fix}
}

// Retrying returns the diagnosis of a failed connection that another try may get past.
func Retrying(message, fix string) Diagnosis {
	return Diagnosis{State: connectors.Retrying, Check: "connection", Message: message, Fix: fix}
}

// Lost is the diagnosis of an error of which nothing more is known.
func Lost() Diagnosis { return Retrying("The connection to the source was lost or timed out.", "") }

// Is reports whether an error's chain has one of a type.
func Is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// Diagnose knows the errors that do not depend on the kind of database.
func Diagnose(err error) (d Diagnosis, isKnown bool) {
	if status, ok := errors.AsType[*connectors.StatusError](err); ok && status.Cause == nil {
		return Diagnosis{State: status.State, Check: "connection", Message: status.Reason}, true
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Blocked("tls", fmt.Sprintf("The server's certificate cannot be trusted: %s.", certificate.Err),
			"Put the certificate of its CA in source.tls.ca, and use a host name that the server's certificate lists."), true
	}
	switch {
	case Is[*egress.RefusedError](err):
		return Blocked("connection", "The host in source.url is not at a public address.",
			"Use the database's public address, or ask the operator to allow its network."), true
	case Is[*net.DNSError](err):
		return Retrying("The host name in source.url does not resolve.", "Check its spelling."), true
	case errors.Is(err, syscall.ECONNREFUSED):
		return Retrying("The source refuses connections.", CheckAddress), true
	default:
		return Diagnosis{}, false
	}
}

// NeedsExplaining is false of nil, a cancellation and a connectors.StatusError.
func NeedsExplaining(err error) bool {
	return err != nil && !Is[*connectors.StatusError](err) && !errors.Is(err, context.Canceled)
}

// Explain turns an error into a connectors.StatusError by an adapter's diagnosis, if it needs explaining.
func Explain(err error, diagnose func(error) Diagnosis) error {
	if !NeedsExplaining(err) {
		return err
	}
	d := diagnose(err)
	return &connectors.StatusError{State: d.State, Reason: strings.TrimSpace(d.Message + " " + d.Fix), Cause: err}
}
