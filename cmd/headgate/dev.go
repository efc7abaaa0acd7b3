package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/cmd/headgate/demo"
	"github.com/headgate-cdc/headgate/dataplane"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/lib/folder"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/web"
	"github.com/headgate-cdc/headgate/workflows"
)

type devOptions struct {
	dir, listen string
	demo        bool
	with        []string
	out         io.Writer
}

// devSecrets are made at the first start, and kept in the state folder.
type devSecrets struct {
	OperatorKey     string `json:"operatorKey"`
	EncryptionKey   string `json:"encryptionKey"`
	ControlPassword string `json:"controlPassword"`
	SamplePassword  string `json:"samplePassword"`
}

func devCommand() *cobra.Command {
	var options devOptions
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run everything on this machine: PostgreSQL, Temporal, Kafka, a server and a worker",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.out = cmd.OutOrStdout()
			return options.run(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&options.dir, "dir", ".headgate", "the folder that keeps all state")
	cmd.Flags().StringVar(&options.listen, "listen", defaultListen, "the API's address; port 0 picks a free one")
	cmd.Flags().BoolVar(&options.demo, "demo", false,
		"add two tenants, each with a small shop database and light traffic")
	cmd.Flags().StringSliceVar(&options.with, "with", nil, "further services to start, each with a sample: "+
		devExtraNames())
	return cmd
}

func (o devOptions) run(ctx context.Context) error {
	if err := o.checkExtras(); err != nil {
		return err
	}
	listener, err := listen(ctx, "listen", o.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	programs, err := localstack.FindPrograms(ctx, o.out)
	if err != nil {
		return err
	}
	lock, err := folder.Lock(o.dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	// Scripts take this file as the sign that everything is ready, so one that a killed run left must go first.
	envFile := filepath.Join(o.dir, "env")
	_ = os.Remove(envFile)

	if o.demo {
		// Not fatal: any other client can read the topics too.
		if err := o.linkKcat(ctx); err != nil {
			fmt.Fprintf(o.out, "%s/kcat will not work: %s\n", o.dir, err)
		}
	}
	fmt.Fprintln(o.out, "Starting PostgreSQL, Temporal and Kafka")
	stack, err := localstack.Start(ctx, o.dir, programs)
	if err != nil {
		return err
	}
	defer stack.Stop()
	defer os.Remove(envFile)
	return o.serve(ctx, listener, stack, envFile)
}

func (o devOptions) linkKcat(ctx context.Context) error {
	kcat, err := localstack.FindKcat(ctx, o.out)
	if err != nil {
		return err
	}
	link := filepath.Join(o.dir, "kcat")
	_ = os.Remove(link)
	return os.Symlink(kcat, link)
}

// serve runs a server and a worker on the stack, until ctx ends or any part fails.
func (o devOptions) serve(ctx context.Context, listener net.Listener, stack *localstack.Stack, envFile string) error {
	secrets, err := folder.Keep(filepath.Join(o.dir, "secrets.json"), newDevSecrets)
	if err != nil {
		return fmt.Errorf("load secrets: %w", err)
	}
	controlURL, err := stack.Postgres.EnsureDatabase(ctx, "headgate", secrets.ControlPassword)
	if err != nil {
		return fmt.Errorf("create control database: %w", err)
	}
	sampleURL, err := stack.Postgres.EnsureDatabase(ctx, "sample", secrets.SamplePassword)
	if err != nil {
		return fmt.Errorf("create sample database: %w", err)
	}
	extraEnv, err := o.startExtras(ctx, stack, secrets)
	if err != nil {
		return err
	}
	options := devServerOptions(stack, secrets, controlURL)
	m := newMonitor(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	url := "http://" + listener.Addr().String()
	key := secrets.OperatorKey

	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return stack.Wait(ctx) })
	g.Go(func() error { return options.run(ctx, listener, nil, m) })
	g.Go(func() error {
		operator := client.New(url, key)
		if err := awaitServer(ctx, operator); err != nil {
			return err
		}
		g.Go(func() error { return runWorker(ctx, options.shared, dataplane.UsualBufferMemory, m) })

		var shops demo.Shops
		if o.demo {
			shops, err = demo.Open(ctx, o.dir, stack.Postgres, operator)
			if err != nil {
				return err
			}
			g.Go(func() error { return shops.MakeTraffic(ctx) })
		}
		fmt.Fprintf(o.out, devBanner, web.SignInLink(url, key), url, key, stack.Kafka.Address(), envFile)
		shops.PrintGuide(o.out, url, filepath.Join(o.dir, "kcat"))
		fmt.Fprintf(o.out, "Ctrl-C stops everything. All state stays in %s.\n", o.dir)
		return folder.WritePrivate(envFile, fmt.Appendf(nil, devEnv, url, key, stack.Kafka.Address(), sampleURL, extraEnv))
	})
	return g.Wait()
}

func newDevSecrets() (devSecrets, error) {
	return devSecrets{
		OperatorKey:     secret.NewAPIKey(),
		EncryptionKey:   secret.NewEncryptionKey(),
		ControlPassword: secret.NewPassword(),
		SamplePassword:  secret.NewPassword(),
	}, nil
}

func devServerOptions(stack *localstack.Stack, secrets devSecrets, controlURL string) serverOptions {
	cluster := kafka.Cluster{
		Brokers:  []string{stack.Kafka.Address()},
		User:     localstack.KafkaAdmin,
		Password: stack.Kafka.Password,
	}
	return serverOptions{
		shared: sharedOptions{
			databaseURL:    controlURL,
			encryptionKeys: []string{secrets.EncryptionKey},
			allowNetworks:  []string{"127.0.0.0/8", "::1/128"},
			kafka:          kafkaOptions{given: cluster},
		},
		operatorKey: secrets.OperatorKey,
		temporal: workflows.Config{
			Address:   stack.Temporal.Address(),
			Namespace: "default",
			TaskQueue: "headgate",
		},
		scheduleInterval: 3 * time.Second,
		apiRate:          defaultAPIRate,
	}
}

// awaitServer returns once the server has migrated the schema, which the worker needs.
// One request is enough, because the listener is open already and holds it until the server answers.
func awaitServer(ctx context.Context, operator *client.Client) error {
	for _, err := range operator.Tenants(ctx) {
		if err != nil {
			return err
		}
	}
	return nil
}

const devBanner = `
Headgate is ready.

  Console        %s
  API            %s
  Operator key   %s
  Kafka          %s
  As variables   source %s

`

const devEnv = `export HEADGATE_URL='%s'
export HEADGATE_TOKEN='%s'
export HEADGATE_KAFKA_BROKERS='%s'
export SAMPLE_DATABASE_URL='%s'
%s`
