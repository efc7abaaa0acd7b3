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

	"github.com/headgate-cdc/headgate/dataplane"
	"github.com/headgate-cdc/headgate/dataplane/broker"
	"github.com/headgate-cdc/headgate/dataplane/kafka"
	"github.com/headgate-cdc/headgate/internal/lib/egress"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/tenants"
)

func fillFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "HEADGATE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := strings.TrimRight(os.Getenv(name), "\r\n") // as a secret has it that came from a file
		if flag.Changed || value == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if failure := flags.Set(flag.Name, value); failure != nil {
			// Any other error may quote a secret.
			remedy, _ := errors.AsType[remedyError](failure)
			err = errors.Join(err, fmt.Errorf("%s is no valid %s%s", name, flag.Value.Type(), strings.TrimSuffix(": "+string(remedy), ": ")))
		}
	})
	return err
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
	if f.size.UnmarshalJSON(strconv.AppendQuote(nil, text)) != nil || *f.size < f.least || *f.size > f.most {
		return remedyError(fmt.Sprintf("give a size from %s to %s", f.least.Exact(), f.most.Exact()))
	}
	return nil
}

func require(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(flag))
	}
}

func addDatabaseFlag(cmd *cobra.Command, url *string) {
	cmd.Flags().StringVar(url, "database-url", "", "the control database, like postgres://user:password@host/headgate?sslmode=verify-full")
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
	flags.StringSliceVar(&o.allowNetworks, "allow-networks", nil, "private networks in which tenants may have sources and webhooks, like 10.20.0.0/16")
	flags.StringSliceVar(&o.kafka.Brokers, "kafka-brokers", nil, "Kafka's bootstrap addresses, as host:port")
	flags.StringSliceVar(&o.kafkaWithout, "kafka-without", nil, "what Kafka does not let Headgate manage: users, acls, quotas, sizes")
	o.kafka.tls.addFlags(flags, "kafka", "Kafka")
	require(cmd, "kafka-brokers")
}

// access also returns the cluster with the administrator's login, if one was given.
func (o *sharedOptions) access() (access dataplane.Access, cluster kafka.Cluster, without []broker.Feature, err error) {
	if access.Keys, err = newKeyring(o.encryptionKeys); err != nil {
		return access, cluster, nil, err
	}
	if access.Guard, err = egress.NewGuard(o.allowNetworks...); err != nil {
		return access, cluster, nil, fmt.Errorf("--allow-networks: %w", err)
	}
	if without, err = broker.ParseFeatures(o.kafkaWithout); err != nil {
		return access, cluster, nil, fmt.Errorf("--kafka-without: %w", err)
	}
	cluster, err = o.kafka.cluster()
	access.Kafka, access.WithoutSizes = cluster.As("", ""), slices.Contains(without, broker.Sizes)
	return access, cluster, without, err
}
