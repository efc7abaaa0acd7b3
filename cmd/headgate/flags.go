package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/dataplane/managed"
	"github.com/headgate-cdc/headgate/internal/lib/egress"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/tenants"
)

// fillFromEnvironment sets each flag that was not given from its variable: --database-url from HEADGATE_DATABASE_URL.
func fillFromEnvironment(flags *pflag.FlagSet) error {
	var failures []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "HEADGATE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		// A secret that was read from a file often ends with a newline.
		value := strings.TrimRight(os.Getenv(name), "\r\n")
		if flag.Changed || value == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			failures = append(failures, invalidVariable(name, flag, err))
		}
	})
	return errors.Join(failures...)
}

// invalidVariable includes the cause only if it is a remedyError, since any other may quote a secret.
func invalidVariable(name string, flag *pflag.Flag, cause error) error {
	if remedy, ok := errors.AsType[remedyError](cause); ok {
		return fmt.Errorf("%s is no valid %s: %w", name, flag.Value.Type(), remedy)
	}
	return fmt.Errorf("%s is no valid %s", name, flag.Value.Type())
}

// remedyError says what a flag takes, and nothing of what it was given.
type remedyError string

func (e remedyError) Error() string { return string(e) }

// sizeFlag is a flag for a size within bounds.
type sizeFlag struct {
	size        *tenants.Size
	least, most tenants.Size
}

func (f sizeFlag) String() string { return f.size.Exact() }
func (sizeFlag) Type() string     { return "size" }

func (f sizeFlag) Set(text string) error {
	err := f.size.UnmarshalJSON(strconv.AppendQuote(nil, text))
	if err != nil || *f.size < f.least || *f.size > f.most {
		return remedyError(fmt.Sprintf("give a size from %s to %s", f.least.Exact(), f.most.Exact()))
	}
	return nil
}

func requireFlags(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(flag))
	}
}

func addDatabaseFlag(cmd *cobra.Command, url *string) {
	cmd.Flags().StringVar(url, "database-url", "",
		"the control database, like postgres://user:password@host/headgate?sslmode=verify-full")
	requireFlags(cmd, "database-url")
}

func addKeysFlag(cmd *cobra.Command, keys *[]string) {
	cmd.Flags().StringSliceVar(keys, "encryption-keys", nil,
		"keys for stored secrets, each 32 bytes in base64; the first encrypts")
	requireFlags(cmd, "encryption-keys")
}

func newKeyring(keys []string) (*secret.Keyring, error) {
	keyring, err := secret.NewKeyring(keys...)
	if err != nil {
		return nil, fmt.Errorf("--encryption-keys: %w", err)
	}
	return keyring, nil
}

// sharedOptions is what servers and workers must agree on.
type sharedOptions struct {
	databaseURL    string
	encryptionKeys []string
	allowNetworks  []string
	kafka          kafkaOptions
	kafkaWithout   []string
}

func (o *sharedOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	addDatabaseFlag(cmd, &o.databaseURL)
	addKeysFlag(cmd, &o.encryptionKeys)
	flags.StringSliceVar(&o.allowNetworks, "allow-networks", nil,
		"private networks in which tenants may have sources and webhooks, like 10.20.0.0/16")
	flags.StringSliceVar(&o.kafka.given.Brokers, "kafka-brokers", nil, "Kafka's bootstrap addresses, as host:port")
	flags.StringSliceVar(&o.kafkaWithout, "kafka-without", nil,
		"what Kafka does not let Headgate manage: users, acls, quotas, sizes")
	o.kafka.tls.addFlags(flags, "kafka", "Kafka")
	requireFlags(cmd, "kafka-brokers")
}

// sharedSettings is sharedOptions once it has been checked.
type sharedSettings struct {
	// access has the cluster without a login, since connectors use their tenants' own.
	access managed.Access
	// adminCluster has the administrator's login, if one was given.
	adminCluster kafka.Cluster
	kafkaWithout []broker.Feature
}

func (o *sharedOptions) settings() (sharedSettings, error) {
	keyring, err := newKeyring(o.encryptionKeys)
	if err != nil {
		return sharedSettings{}, err
	}
	guard, err := egress.NewGuard(o.allowNetworks...)
	if err != nil {
		return sharedSettings{}, fmt.Errorf("--allow-networks: %w", err)
	}
	without, err := broker.ParseFeatures(o.kafkaWithout)
	if err != nil {
		return sharedSettings{}, fmt.Errorf("--kafka-without: %w", err)
	}
	cluster, err := o.kafka.cluster()
	if err != nil {
		return sharedSettings{}, err
	}
	access := managed.Access{
		Keys:         keyring,
		Guard:        guard,
		Kafka:        cluster.As("", ""),
		WithoutSizes: slices.Contains(without, broker.Sizes),
	}
	return sharedSettings{access: access, adminCluster: cluster, kafkaWithout: without}, nil
}
