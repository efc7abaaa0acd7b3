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
	kafka.Cluster
	tls clientTLS
}

// addAdminFlags is for the commands that make topics.
func (o *kafkaOptions) addAdminFlags(flags *pflag.FlagSet, user string) {
	flags.StringVar(&o.User, "kafka-user", "", user)
	flags.StringVar(&o.Password, "kafka-password", "", "that user's password")
	flags.StringVar(&o.Mechanism, "kafka-mechanism", kafka.Mechanism, "how that user logs in: "+strings.Join(kafka.Mechanisms(), ", "))
	flags.Int16Var(&o.Replicas, "kafka-replicas", 0, "the replication factor of new topics; by default 3, or as many as suit the cluster")
}

func (o *kafkaOptions) cluster() (cluster kafka.Cluster, err error) {
	cluster = o.Cluster
	cluster.Brokers, cluster.Mechanism = trimmed(cluster.Brokers), strings.ToUpper(cluster.Mechanism)
	switch {
	case cluster.Mechanism != "" && !slices.Contains(kafka.Mechanisms(), cluster.Mechanism):
		return cluster, fmt.Errorf("--kafka-mechanism takes one of %s", strings.Join(kafka.Mechanisms(), ", "))
	case cluster.Replicas < 0:
		return cluster, errors.New("--kafka-replicas takes 1 or more")
	}
	cluster.TLS, err = o.tls.config(cluster.Brokers...)
	return cluster, err
}

// trimmed takes the spaces from a list that was typed like "a, b".
func trimmed(list []string) []string { return strings.Fields(strings.Join(list, " ")) }
