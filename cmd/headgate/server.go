package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/controlplane/api"
	"github.com/headgate-cdc/headgate/controlplane/connect"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/broker"
	"github.com/headgate-cdc/headgate/internal/store"
	"github.com/headgate-cdc/headgate/web"
	"github.com/headgate-cdc/headgate/workflows"
)

const (
	defaultListen       = "127.0.0.1:8080"
	defaultAPIRate      = 50
	shortestOperatorKey = 32
)

type serverOptions struct {
	sharedOptions
	operatorKey              string
	kafkaUser, kafkaPassword string
	temporal                 workflows.Config
	scheduleInterval         time.Duration
	apiRate                  int
}

func serverCommand() *cobra.Command {
	var options serverOptions
	var address string
	cmd := &cobra.Command{
		Use:   "server",
		Short: "Run the control plane: the HTTP API, the console and the workflows",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			listener, err := listen(cmd.Context(), address)
			if err != nil {
				return err
			}
			defer listener.Close()
			log := jsonLog()
			return withProfiles(cmd.Context(), options.profileListen, log, func(ctx context.Context) error { return runServer(ctx, listener, options, log) })
		},
	}
	options.addFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&address, "listen", defaultListen, "the API's address")
	flags.StringVar(&options.operatorKey, "operator-key", "", "the operator's API key, of 32 characters or more")
	flags.StringVar(&options.kafkaUser, "kafka-user", "", "a SCRAM-SHA-512 user that may administer Kafka")
	flags.StringVar(&options.kafkaPassword, "kafka-password", "", "that user's password")
	flags.StringVar(&options.temporal.Address, "temporal-address", "127.0.0.1:7233", "Temporal's host:port")
	flags.StringVar(&options.temporal.Namespace, "temporal-namespace", "default", "Temporal's namespace")
	flags.StringVar(&options.temporal.TaskQueue, "temporal-task-queue", "headgate", "one for each installation that shares the namespace")
	flags.DurationVar(&options.scheduleInterval, "schedule-interval", 30*time.Second, "how often slots are swept, storage is metered and drift is sought")
	flags.IntVar(&options.apiRate, "api-rate", defaultAPIRate, "the requests a second that each tenant may make of this server")
	require(cmd, "operator-key", "kafka-user", "kafka-password")
	return cmd
}

func listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is taken: stop what listens there, or choose another port with --listen (port 0 picks a free one)", address)
	}
	if err != nil {
		return nil, fmt.Errorf("--listen takes an address of this machine, like %s: %w", defaultListen, err)
	}
	return listener, nil
}

func runServer(ctx context.Context, listener net.Listener, options serverOptions, log *slog.Logger) error {
	if len(options.operatorKey) < shortestOperatorKey {
		return fmt.Errorf("--operator-key is shorter than %d characters: make one with `openssl rand -hex 32`", shortestOperatorKey)
	}
	if options.scheduleInterval < time.Second {
		return errors.New("--schedule-interval is too short: use 1s or more")
	}
	if options.apiRate < 1 {
		return errors.New("--api-rate is too low: use 1 or more")
	}
	access, without, err := options.access()
	if err != nil {
		return err
	}
	db, err := store.Open(options.databaseURL)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.Migrate(ctx); err != nil {
		return err
	}
	admin, err := broker.New(kafka.Cluster{Brokers: options.brokers, User: options.kafkaUser, Password: options.kafkaPassword}, without...)
	if err != nil {
		return err
	}
	defer admin.Close()
	flows, err := workflows.NewClient(options.temporal, log)
	if err != nil {
		return err
	}
	defer flows.Close()

	service := &controlplane.Service{
		Store: db, Broker: admin, Workflows: flows, Keys: access.Keys, Guard: access.Guard,
		Throttle: controlplane.NewThrottle(options.apiRate), OperatorKey: options.operatorKey, Log: log,
	}
	activities := &workflows.Activities{Store: db, Broker: admin, Workflows: flows, Access: access, Interval: options.scheduleInterval, Log: log}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return verifyKafka(ctx, admin, log) })
	g.Go(func() error { return workflows.Serve(ctx, activities) })
	g.Go(func() error {
		return serveHTTP(ctx, listener, web.Handler(service, connect.Handler(service, api.Handler(service))), log)
	})
	return g.Wait()
}

// verifyKafka ends the server if Kafka cannot keep tenants apart. While Kafka is down the server
// runs, since slots must still be swept, but gives nobody access.
func verifyKafka(ctx context.Context, admin *broker.Admin, log *slog.Logger) error {
	for {
		err := admin.Verify(ctx)
		if unfit, ok := errors.AsType[*broker.UnfitError](err); ok {
			return unfit
		}
		if err == nil || ctx.Err() != nil {
			return nil
		}
		log.WarnContext(ctx, "waiting for Kafka", "error", err)
		select {
		case <-ctx.Done():
		case <-time.After(2 * time.Second):
		}
	}
}

// serveHTTP gives the requests under way a few seconds to end, once ctx has.
func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	log.InfoContext(ctx, "serving", "address", listener.Addr().String())
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = server.Shutdown(grace)
	return server.Close()
}
