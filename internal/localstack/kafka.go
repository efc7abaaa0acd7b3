package localstack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/headgate-cdc/headgate/internal/folder"
)

// KafkaAdmin is the broker's only superuser.
const KafkaAdmin = "admin"

// Kafka is one Apache Kafka node in KRaft mode, with SCRAM and the authorizer on.
type Kafka struct {
	Password string // of KafkaAdmin

	java, libs, dir      string
	port, controllerPort int
	process              *Process
}

// Address returns the broker's host and port.
func (k *Kafka) Address() string { return loopback(k.port) }

// DataDir returns the broker's log folder.
func (k *Kafka) DataDir() string { return filepath.Join(k.dir, "data") }

// kafkaProperties takes the broker's address, the controller's, the data folder and the password.
const kafkaProperties = `process.roles=broker,controller
node.id=1
controller.quorum.voters=1@%[2]s
listeners=CLIENT://%[1]s,CONTROLLER://%[2]s
advertised.listeners=CLIENT://%[1]s
controller.listener.names=CONTROLLER
inter.broker.listener.name=CLIENT
listener.security.protocol.map=CLIENT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT
sasl.enabled.mechanisms=SCRAM-SHA-512
sasl.mechanism.inter.broker.protocol=SCRAM-SHA-512
sasl.mechanism.controller.protocol=PLAIN
listener.name.controller.sasl.enabled.mechanisms=PLAIN
listener.name.controller.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="admin" password="%[4]s" user_admin="%[4]s";
listener.name.client.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="admin" password="%[4]s";
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:admin
auto.create.topics.enable=false
log.dirs=%[3]s
metadata.log.max.snapshot.interval.ms=3000
metadata.max.retention.ms=60000
log.retention.check.interval.ms=1000
log.initial.task.delay.ms=3000
log.segment.delete.delay.ms=1000
log.cleaner.dedupe.buffer.size=16777216
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=2
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=2
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
`

// clusterID needs no variety: the node never meets another.
const clusterID = "aGVhZGdhdGUtbG9jYWwtMQ"

func (k *Kafka) start(ctx context.Context) (err error) {
	for _, port := range []int{k.port, k.controllerPort} {
		if err := requireFree(ctx, "Kafka", port); err != nil {
			return err
		}
	}
	// The data folder is named relative to the working folder: a properties file is not UTF-8.
	properties := fmt.Appendf(nil, kafkaProperties, k.Address(), loopback(k.controllerPort), filepath.Base(k.DataDir()), k.Password)
	if err := errors.Join(os.MkdirAll(k.dir, 0o700), folder.WritePrivate(filepath.Join(k.dir, "server.properties"), properties)); err != nil {
		return err
	}
	log := filepath.Join(k.dir, "log")
	if !exists(filepath.Join(k.DataDir(), "meta.properties")) {
		format := k.command("-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool", "format", "--config", "server.properties", "--cluster-id", clusterID,
			"--add-scram", fmt.Sprintf("SCRAM-SHA-512=[name=%s,password=%s]", KafkaAdmin, k.Password))
		if err := runToEnd(ctx, "formatting Kafka's folder", format, log); err != nil {
			return err
		}
	}
	if k.process, err = Spawn("Kafka", k.command("kafka.Kafka", "server.properties"), log, syscall.SIGKILL); err != nil {
		return err
	}
	return k.process.awaitReady(ctx, k.probe)
}

func (k *Kafka) command(args ...string) *exec.Cmd {
	cmd := command(k.java, append([]string{
		"-Xms256m", "-Xmx768m", "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-cp", filepath.Join(k.libs, "*"),
	}, args...)...)
	cmd.Dir = k.dir
	return cmd
}

// probe also has the broker make its two coordinator topics, which the first client would otherwise wait for.
func (k *Kafka) probe(ctx context.Context) error {
	// Kafka 4.3 can lose every SCRAM user if it restarts with a user's deletion in its metadata log and no snapshot before it.
	snapshots, _ := fs.Glob(os.DirFS(k.DataDir()), "__cluster_metadata-0/*[1-9]*-*.checkpoint")
	if len(snapshots) == 0 {
		return errors.New("it has yet to take a snapshot of its metadata")
	}
	client, err := kadm.NewOptClient(kgo.SeedBrokers(k.Address()), kgo.RequestRetries(0),
		kgo.SASL(scram.Auth{User: KafkaAdmin, Pass: k.Password}.AsSha512Mechanism()))
	if err != nil {
		return err
	}
	defer client.Close()
	return errors.Join(client.FindTxnCoordinators(ctx, "probe").Error(), client.FindGroupCoordinators(ctx, "probe").Error())
}
