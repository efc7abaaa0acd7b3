// Package controlplane holds the use cases that the HTTP API, the Kafka Connect API and the console share.
//
// A use case checks who asks, validates the request, commits the desired state, and signals the workflow that brings
// that state about. The use cases of each resource are the methods of one type, and [Service] groups those types.
//
// All of them are safe for concurrent use. They refuse a request with an [*Error], a [*PreflightError] or
// field.Errors. Any other error is Headgate's own, and [Explainer] keeps its text from the caller.
package controlplane

import (
	"log/slog"

	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/internal/lib/egress"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/sso"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/workflows"
)

// Config is all that the use cases depend on.
type Config struct {
	Store          *store.Store
	Broker         *broker.Admin
	Workflows      *workflows.Client
	Keyring        *secret.Keyring
	Guard          egress.Guard
	TenantListener Listener
	// OperatorKey is the API key in the server's settings.
	OperatorKey string
	// RequestsPerSecond is the rate that each tenant may have, with all its keys together.
	RequestsPerSecond int
	// SSO is nil if people sign in only by key.
	SSO *sso.Provider
	Log *slog.Logger
}

// Listener is where tenants' consumers reach Kafka.
type Listener struct {
	Brokers  []string
	Protocol string
}

// Service groups the use cases by resource, for the front ends. It has no behaviour of its own.
type Service struct {
	Auth      *Auth
	Sessions  *Sessions
	Explainer *Explainer
	Health    *Health

	Tenants     *Tenants
	Plans       *Plans
	Keys        *Keys
	Credentials *Credentials
	Topics      *Topics
	Groups      *Groups
	Usage       *Usage
	Activity    *Activity
	Webhooks    *Webhooks
	Schemas     *Schemas
	Fleet       *Fleet

	Connectors    *Connectors
	Specs         *Specs
	Configs       *Configs
	Commands      *Commands
	Verifications *Verifications
	Sources       *Sources
	Tails         *Tails
}

// New gives each part the dependencies that it needs. It connects to nothing.
func New(c Config) *Service {
	db := c.Store
	limiter := newThrottle(c.RequestsPerSecond)
	signals := signaller{workflows: c.Workflows, log: c.Log}
	users := kafkaUsers{broker: c.Broker, listener: c.TenantListener, keyring: c.Keyring}
	queue := commandQueue{store: db, signals: signals}
	checker := &preflight{store: db, broker: c.Broker, guard: c.Guard, throttle: limiter, log: c.Log}

	auth := &Auth{store: db, throttle: limiter, operatorKey: c.OperatorKey}
	connectors := &Connectors{store: db, signals: signals}
	specs := &Specs{store: db, keyring: c.Keyring, preflight: checker, signals: signals}

	return &Service{
		Auth:      auth,
		Sessions:  &Sessions{store: db, auth: auth, provider: c.SSO, log: c.Log},
		Explainer: &Explainer{log: c.Log},
		Health:    newHealth(db, c.Workflows, c.Broker),

		Tenants:     &Tenants{store: db, users: users, signals: signals},
		Plans:       &Plans{store: db, signals: signals},
		Keys:        &Keys{store: db},
		Credentials: &Credentials{store: db, users: users, signals: signals},
		Topics:      &Topics{store: db, signals: signals},
		Groups:      &Groups{store: db, broker: c.Broker, throttle: limiter, log: c.Log},
		Usage:       &Usage{store: db},
		Activity:    &Activity{store: db},
		Webhooks:    &Webhooks{store: db, keyring: c.Keyring, guard: c.Guard, throttle: limiter},
		Schemas:     &Schemas{store: db, broker: c.Broker, log: c.Log},
		Fleet:       &Fleet{store: db, log: c.Log},

		Connectors:    connectors,
		Specs:         specs,
		Configs:       &Configs{store: db, specs: specs, connectors: connectors, preflight: checker},
		Commands:      &Commands{store: db, keyring: c.Keyring, queue: queue, preflight: checker, signals: signals},
		Verifications: &Verifications{store: db, queue: queue},
		Sources:       &Sources{store: db, keyring: c.Keyring, guard: c.Guard, throttle: limiter, preflight: checker},
		Tails: &Tails{
			store: db, broker: c.Broker, keyring: c.Keyring, guard: c.Guard, throttle: limiter, log: c.Log,
		},
	}
}
