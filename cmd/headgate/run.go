package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/standalone"
	"github.com/headgate-cdc/headgate/internal/cli"
	"github.com/headgate-cdc/headgate/internal/document"
	"github.com/headgate-cdc/headgate/tenants"
)

type runOptions struct {
	connector                            standalone.Options
	file                                 string
	maxRecordBytes                       tenants.Size
	kafka                                kafkaOptions
	verify, repair, remove, removeTopics bool
}

func runCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run -f SPEC",
		Short: "Run one connector with no control plane, to Kafka or to standard output",
		Example: `  headgate run -f shop.yaml                             # print rows and changes, and leave nothing behind
  headgate run -f shop.yaml --kafka localhost:9092      # exactly once, going on from the last run
  headgate run -f shop.yaml --kafka localhost:9092 --verify
  headgate run -f shop.yaml --kafka localhost:9092 --remove`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.complete(cmd); err != nil {
				return err
			}
			return o.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&o.file, "file", "f", "", "the connector's spec, in YAML or JSON; - for standard input")
	flags.StringVar(&o.connector.StateDir, "state-dir", "",
		"without --kafka: a folder that lets the next run go on from this one")
	flags.BoolVar(&o.connector.UntilCaughtUp, "until-caught-up", false,
		"end once all that has been committed so far is sent")
	o.maxRecordBytes = tenants.DefaultLimits().MaxRecordBytes
	maxRecordBytes := sizeFlag{&o.maxRecordBytes, tenants.LeastMaxRecordBytes, tenants.MostMaxRecordBytes}
	flags.Var(maxRecordBytes, "max-record-bytes", "the largest record")
	flags.BoolVar(&o.connector.Recopy, "recopy", false,
		"copy the tables that need it, or if none does, all")
	flags.BoolVar(&o.verify, "verify", false, "compare the topics with their tables, print the result, and end")
	flags.BoolVar(&o.repair, "repair", false, "as --verify, and send the corrections")
	flags.BoolVar(&o.remove, "remove", false, "drop the state, with any slot and publication, and end")
	flags.BoolVar(&o.removeTopics, "remove-topics", false, "as --remove, and delete the topics that it made")
	flags.StringSliceVar(&o.kafka.given.Brokers, "kafka", nil, "Kafka's bootstrap addresses, as host:port")
	o.kafka.addAdminFlags(flags, "a SASL user")
	o.kafka.tls.addFlags(flags, "kafka", "Kafka")
	requireFlags(cmd, "file")
	return cmd
}

// complete checks the flags, reads the spec, and fills in the rest of the connector's options.
func (o *runOptions) complete(cmd *cobra.Command) error {
	o.verify = o.verify || o.repair
	o.remove = o.remove || o.removeTopics
	cluster, err := o.kafka.cluster()
	if err != nil {
		return err
	}
	if o.verify && len(cluster.Brokers) == 0 {
		return errors.New("only topics can be verified: add --kafka")
	}
	if o.remove && (o.verify || o.connector.Recopy) {
		return errors.New("--remove goes with none of --verify, --repair and --recopy")
	}
	read, err := cli.ReadFile(o.file, cmd.InOrStdin(), document.ReadSpec)
	if err != nil {
		return err
	}

	o.connector.Spec = read.Connector.WithDefaults()
	o.connector.Kafka = cluster
	o.connector.MaxRecordBytes = int(o.maxRecordBytes)
	o.connector.Out = cmd.OutOrStdout()
	o.connector.Log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	return cli.InFile(o.file, read.Locate(o.connector.Spec.Validate()))
}

func (o *runOptions) run(ctx context.Context) error {
	// If the reader of the output goes away, as `head` does, the process must live on to drop the slot.
	signal.Ignore(syscall.SIGPIPE)
	switch {
	case o.remove:
		return standalone.Remove(ctx, o.connector, o.removeTopics)
	case o.verify:
		return o.runVerification(ctx)
	}
	err := standalone.Run(ctx, o.connector)
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}

// runVerification prints the result if there is one, even after an error. It fails unless the topics are now right.
func (o *runOptions) runVerification(ctx context.Context) error {
	result, err := standalone.Verify(ctx, o.connector, o.repair)
	if result.ID == "" {
		return err
	}
	encoder := json.NewEncoder(o.connector.Out)
	encoder.SetIndent("", "  ")
	err = errors.Join(err, encoder.Encode(result))
	switch result.State {
	case connectors.Different:
		return errors.Join(err, errors.New("the topics differ from their tables: --repair sends the corrections"))
	case connectors.Inconclusive:
		return errors.Join(err, errors.New("some of it could not be judged: the tables' notes say why"))
	default:
		return err
	}
}
