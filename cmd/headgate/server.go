package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/controlplane/api"
	"github.com/headgate-cdc/headgate/controlplane/connect"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/managed"
	"github.com/headgate-cdc/headgate/internal/lib/health"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/web"
	"github.com/headgate-cdc/headgate/workflows"
)

const (
	defaultListen       = "127.0.0.1:8080"
	defaultAPIRate      = 50
	shortestOperatorKey = 32
)

type serverOptions struct {
	shared           sharedOptions
	operatorKey      string
	tenantBrokers    []string
	tenantProtocol   string
	temporal         workflows.Config
	temporalTLS      clientTLS
	sso              ssoOptions
	scheduleInterval time.Duration
	apiRate          int
}

func serverCommand() *cobra.Command {
	var (
		options    serverOptions
		monitoring monitorOptions
		apiTLS     serverTLS
		address    string
	)
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Run the control plane: the HTTP API, the console and the workflows",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			tlsConfig, err := apiTLS.config(address)
			if err != nil {
				return err
			}
			listener, err := listen(cmd.Context(), "listen", address)
			if err != nil {
				return err
			}
			defer listener.Close()
			return monitoring.run(cmd.Context(), func(ctx context.Context, m *monitor) error {
				return options.run(ctx, listener, tlsConfig, m)
			})
		},
	}
	options.shared.addFlags(cmd)
	flags := cmd.Flags()
	monitoring.addFlags(flags)
	flags.StringVar(&address, "listen", defaultListen, "the API's address")
	apiTLS.addFlags(flags)
	flags.StringVar(&options.operatorKey, "operator-key", "", "the operator's API key: 32 random characters or more")
	flags.IntVar(&options.apiRate, "api-rate", defaultAPIRate,
		"the requests a second that each tenant may make of this server")
	options.shared.kafka.addAdminFlags(flags, "a user that may administer Kafka")
	flags.StringSliceVar(&options.tenantBrokers, "tenant-brokers", nil,
		"the bootstrap addresses that tenants are given, if they have a listener of their own")
	flags.StringVar(&options.tenantProtocol, "tenant-protocol", "",
		"SASL_SSL or SASL_PLAINTEXT, if that listener's is not as Headgate's")
	flags.StringVar(&options.temporal.Address, "temporal-address", "127.0.0.1:7233", "Temporal's host:port")
	flags.StringVar(&options.temporal.Namespace, "temporal-namespace", "default", "Temporal's namespace")
	flags.StringVar(&options.temporal.TaskQueue, "temporal-task-queue", "headgate",
		"one for each installation that shares the namespace")
	flags.StringVar(&options.temporal.APIKey, "temporal-api-key", "", "an API key or token for that namespace")
	options.temporalTLS.addFlags(flags, "temporal", "Temporal")
	flags.DurationVar(&options.scheduleInterval, "schedule-interval", 30*time.Second,
		"how often slots are swept, storage is metered, drift is sought and alerts go out")
	options.sso.addFlags(flags)
	requireFlags(cmd, "operator-key", "kafka-user", "kafka-password")
	return cmd
}

// validate normalizes the options, and checks those that are the server's own.
func (o *serverOptions) validate() error {
	const remedy = "make one with `openssl rand -hex 32`"
	o.operatorKey = strings.TrimSpace(o.operatorKey)
	o.tenantProtocol = strings.ToUpper(o.tenantProtocol)
	switch {
	case len(o.operatorKey) < shortestOperatorKey:
		return fmt.Errorf("--operator-key is shorter than %d characters: %s", shortestOperatorKey, remedy)
	case secret.LooksMadeUp([]byte(o.operatorKey)):
		return errors.New("--operator-key is not random: " + remedy)
	case o.scheduleInterval < time.Second:
		return errors.New("--schedule-interval is too short: use 1s or more")
	case o.apiRate < 1:
		return errors.New("--api-rate is too low: use 1 or more")
	case o.tenantProtocol != "" && o.tenantProtocol != tenants.OverTLS && o.tenantProtocol != tenants.InTheClear:
		return errors.New("--tenant-protocol takes SASL_SSL or SASL_PLAINTEXT")
	}
	return nil
}

// tenantListener returns where tenants reach Kafka. Unless the flags say otherwise, that is where Headgate does.
func (o *serverOptions) tenantListener(access managed.Access) controlplane.Listener {
	listener := controlplane.Listener{
		Brokers:  access.Kafka.Brokers,
		Protocol: cmp.Or(o.tenantProtocol, tenants.InTheClear),
	}
	if o.tenantProtocol == "" && access.Kafka.TLS != nil {
		listener.Protocol = tenants.OverTLS
	}
	if len(o.tenantBrokers) > 0 {
		listener.Brokers = trimmed(o.tenantBrokers)
	}
	return listener
}

func (o *serverOptions) run(ctx context.Context, listener net.Listener, tlsConfig *tls.Config, m *monitor) error {
	if err := o.validate(); err != nil {
		return err
	}
	settings, err := o.shared.settings()
	if err != nil {
		return err
	}
	access := settings.access
	provider, err := o.sso.provider()
	if err != nil {
		return err
	}
	temporal := o.temporal
	temporal.TLS, err = o.temporalTLS.config(temporal.Address)
	if err != nil {
		return err
	}

	db, err := store.Open(o.shared.databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.Migrate(ctx); err != nil {
		return err
	}
	if err := db.RequireKeys(ctx, access.Keys); err != nil {
		return err
	}
	admin, err := broker.New(settings.adminCluster, settings.kafkaWithout...)
	if err != nil {
		return err
	}
	defer admin.Close()
	temporalClient, err := workflows.NewClient(temporal, m.log)
	if err != nil {
		return err
	}
	defer temporalClient.Close()

	service := controlplane.New(controlplane.Config{
		Store:             db,
		Broker:            admin,
		Workflows:         temporalClient,
		Keyring:           access.Keys,
		Guard:             access.Guard,
		TenantListener:    o.tenantListener(access),
		OperatorKey:       o.operatorKey,
		RequestsPerSecond: o.apiRate,
		SSO:               provider,
		Log:               m.log,
	})
	workflowServer := &workflows.Server{
		Store:     db,
		Broker:    admin,
		Workflows: temporalClient,
		Access:    access,
		Interval:  o.scheduleInterval,
		Metrics:   workflows.NewMetrics(m.registry),
		Log:       m.log,
	}
	m.watch("server", service.Health.Checks(), service.Fleet.Collect)
	g, ctx := errgroup.WithContext(ctx)
	// The server runs even while Kafka is down, since slots must still be swept. It gives nobody access meanwhile.
	g.Go(func() error { return health.Check{Dependency: health.Kafka, Try: admin.Verify}.Await(ctx, m.log) })
	g.Go(func() error { return workflowServer.Serve(ctx) })
	g.Go(func() error {
		return serveHTTP(ctx, "api", listener, tlsConfig, m.instrument(frontEnds(service)), m.log)
	})
	return g.Wait()
}

// frontEnds serves the console, the Kafka Connect API and Headgate's own API. Each passes on the paths of the others.
func frontEnds(service *controlplane.Service) http.Handler {
	return web.Handler(service, connect.Handler(service, api.Handler(service)))
}
