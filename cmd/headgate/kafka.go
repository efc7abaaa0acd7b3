package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
)

// kafkaOptions is the flags that describe a cluster. Each command names the flag for its brokers itself.
type kafkaOptions struct {
	// given is the flags as they were typed. Use cluster, which checks and completes them.
	given kafka.Cluster
	tls   clientTLS
}

// addAdminFlags adds the flags of the commands that make topics.
func (o *kafkaOptions) addAdminFlags(flags *pflag.FlagSet, userUsage string) {
	flags.StringVar(&o.given.User, "kafka-user", "", userUsage)
	flags.StringVar(&o.given.Password, "kafka-password", "", "that user's password")
	flags.StringVar(&o.given.Mechanism, "kafka-mechanism", kafka.Mechanism,
		"how that user logs in: "+strings.Join(kafka.Mechanisms(), ", "))
	flags.Int16Var(&o.given.Replicas, "kafka-replicas", 0,
		"the replication factor of new topics; by default 3, or as many as suit the cluster")
}

func (o *kafkaOptions) cluster() (kafka.Cluster, error) {
	cluster := o.given
	cluster.Brokers = trimmed(cluster.Brokers)
	cluster.Mechanism = strings.ToUpper(cluster.Mechanism)
	if cluster.Mechanism != "" && !slices.Contains(kafka.Mechanisms(), cluster.Mechanism) {
		return cluster, fmt.Errorf("--kafka-mechanism takes one of %s", strings.Join(kafka.Mechanisms(), ", "))
	}
	if cluster.Replicas < 0 {
		return cluster, errors.New("--kafka-replicas takes 1 or more")
	}
	var err error
	cluster.TLS, err = o.tls.config(cluster.Brokers...)
	return cluster, err
}

// trimmed removes the spaces from a list that was typed like "a, b".
func trimmed(list []string) []string { return strings.Fields(strings.Join(list, " ")) }
