package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headgate-cdc/headgate/dataplane"
	"github.com/headgate-cdc/headgate/internal/egress"
	"github.com/headgate-cdc/headgate/internal/secret"
)

func fillFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "HEADGATE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(name)
		if flag.Changed || value == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if flags.Set(flag.Name, value) != nil {
			err = errors.Join(err, fmt.Errorf("%s is no valid %s", name, flag.Value.Type()))
		}
	})
	return err
}

func require(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(flag))
	}
}

func addDatabaseFlag(cmd *cobra.Command, url *string) {
	cmd.Flags().StringVar(url, "database-url", "", "the control database")
	require(cmd, "database-url")
}

// sharedOptions must be the same for every server and worker.
type sharedOptions struct {
	databaseURL    string
	brokers        []string
	encryptionKeys []string
	allowNetworks  []string
}

func (o *sharedOptions) addFlags(cmd *cobra.Command) {
	addDatabaseFlag(cmd, &o.databaseURL)
	cmd.Flags().StringSliceVar(&o.brokers, "kafka-brokers", nil, "Kafka's bootstrap addresses, as host:port; tenants are given the same")
	cmd.Flags().StringSliceVar(&o.encryptionKeys, "encryption-keys", nil, "keys for stored secrets, each 32 bytes in base64; the first encrypts")
	cmd.Flags().StringSliceVar(&o.allowNetworks, "allow-networks", nil, "private networks in which tenants may have sources, like 10.20.0.0/16")
	require(cmd, "kafka-brokers", "encryption-keys")
}

func (o *sharedOptions) access() (access dataplane.Access, err error) {
	access.Brokers = o.brokers
	if access.Keys, err = secret.NewKeyring(o.encryptionKeys...); err != nil {
		return access, fmt.Errorf("--encryption-keys: %w", err)
	}
	if access.Guard, err = egress.NewGuard(o.allowNetworks...); err != nil {
		return access, fmt.Errorf("--allow-networks: %w", err)
	}
	return access, nil
}

func jsonLog() *slog.Logger { return slog.New(slog.NewJSONHandler(os.Stderr, nil)) }
