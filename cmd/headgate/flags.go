package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headgate-cdc/headgate/dataplane"
	"github.com/headgate-cdc/headgate/internal/broker"
	"github.com/headgate-cdc/headgate/internal/egress"
	"github.com/headgate-cdc/headgate/internal/secret"
	"github.com/headgate-cdc/headgate/tenants"
)

func fillFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "HEADGATE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(name)
		if flag.Changed || value == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if failure := flags.Set(flag.Name, value); failure != nil && flag.Value.Type() == "size" {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, errors.Unwrap(failure)))
		} else if failure != nil { // which may quote a secret
			err = errors.Join(err, fmt.Errorf("%s is no valid %s", name, flag.Value.Type()))
		}
	})
	return err
}

// sizeFlag is a flag for a size within bounds.
type sizeFlag struct {
	size        *tenants.Size
	least, most tenants.Size
}

func (f sizeFlag) String() string { return f.size.Exact() }
func (sizeFlag) Type() string     { return "size" }

func (f sizeFlag) Set(text string) error {
	if f.size.UnmarshalJSON(strconv.AppendQuote(nil, text)) != nil || *f.size < f.least || *f.size > f.most {
		return fmt.Errorf("give a size from %s to %s", f.least.Exact(), f.most.Exact())
	}
	return nil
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

func addKeysFlag(cmd *cobra.Command, keys *[]string) {
	cmd.Flags().StringSliceVar(keys, "encryption-keys", nil, "keys for stored secrets, each 32 bytes in base64; the first encrypts")
	require(cmd, "encryption-keys")
}

func newKeyring(keys []string) (*secret.Keyring, error) {
	keyring, err := secret.NewKeyring(keys...)
	if err != nil {
		return nil, fmt.Errorf("--encryption-keys: %w", err)
	}
	return keyring, nil
}

// sharedOptions must be the same for every server and worker, but for profileListen.
type sharedOptions struct {
	databaseURL    string
	brokers        []string
	encryptionKeys []string
	allowNetworks  []string
	kafkaWithout   []string
	profileListen  string
}

func (o *sharedOptions) addFlags(cmd *cobra.Command) {
	addDatabaseFlag(cmd, &o.databaseURL)
	cmd.Flags().StringSliceVar(&o.brokers, "kafka-brokers", nil, "Kafka's bootstrap addresses, as host:port; tenants are given the same")
	cmd.Flags().StringSliceVar(&o.kafkaWithout, "kafka-without", nil, "what Kafka does not let Headgate manage: users, acls, quotas, sizes")
	addKeysFlag(cmd, &o.encryptionKeys)
	cmd.Flags().StringSliceVar(&o.allowNetworks, "allow-networks", nil, "private networks in which tenants may have sources and webhooks, like 10.20.0.0/16")
	cmd.Flags().StringVar(&o.profileListen, "profile-listen", "", "an address at which to serve Go's profiles, to anyone who can reach it")
	require(cmd, "kafka-brokers")
}

func (o *sharedOptions) access() (access dataplane.Access, without []broker.Feature, err error) {
	if access.Keys, err = newKeyring(o.encryptionKeys); err != nil {
		return access, nil, err
	}
	if access.Guard, err = egress.NewGuard(o.allowNetworks...); err != nil {
		return access, nil, fmt.Errorf("--allow-networks: %w", err)
	}
	if without, err = broker.ParseFeatures(o.kafkaWithout); err != nil {
		return access, nil, fmt.Errorf("--kafka-without: %w", err)
	}
	access.Brokers, access.WithoutSizes = o.brokers, slices.Contains(without, broker.Sizes)
	return access, without, nil
}

func jsonLog() *slog.Logger { return slog.New(slog.NewJSONHandler(os.Stderr, nil)) }
