package localstack

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/headgate-cdc/headgate/internal/lib/folder"
)

// KafkaAdmin is the broker's only superuser.
const KafkaAdmin = "admin"

// Kafka is one Apache Kafka node in KRaft mode, with SCRAM and the authorizer on.
type Kafka struct {
	Password string // of KafkaAdmin

	java, libs, dir      string
	port, controllerPort int
	// cluster has every node, in the order of their ids from 1.
	cluster []*Kafka
	process *Process
}

// NewKafkaCluster returns nodes that have yet to start, which they must do together. Each holds a replica of Kafka's
// own topics.
func NewKafkaCluster(dir string, programs Programs, nodes int) []*Kafka {
	cluster := make([]*Kafka, nodes)
	password := rand.Text()
	for i := range cluster {
		cluster[i] = &Kafka{
			Password: password, java: programs.Java, libs: programs.KafkaLibs,
			dir:  filepath.Join(dir, fmt.Sprint("kafka-", i+1)),
			port: FreePort(), controllerPort: FreePort(), cluster: cluster,
		}
	}
	return cluster
}

// Kill ends the node at once.
func (k *Kafka) Kill() { k.process.Stop(syscall.SIGKILL) }

// Address returns the broker's host and port.
func (k *Kafka) Address() string { return loopback(k.port) }

// DataDir returns the broker's log folder.
func (k *Kafka) DataDir() string { return filepath.Join(k.dir, "data") }

// kafkaProperties takes the broker's address, the controller's, the data folder, the password,
// the node's id, the voters, their number, and how many of them must be in sync.
const kafkaProperties = `process.roles=broker,controller
node.id=%[5]d
controller.quorum.voters=%[6]s
listeners=CLIENT://%[1]s,CONTROLLER://%[2]s
advertised.listeners=CLIENT://%[1]s
controller.listener.names=CONTROLLER
inter.broker.listener.name=CLIENT
listener.security.protocol.map=CLIENT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT
sasl.enabled.mechanisms=SCRAM-SHA-512
sasl.mechanism.inter.broker.protocol=SCRAM-SHA-512
sasl.mechanism.controller.protocol=PLAIN
listener.name.controller.sasl.enabled.mechanisms=PLAIN
listener.name.controller.plain.sasl.jaas.config=\
  org.apache.kafka.common.security.plain.PlainLoginModule required \
  username="admin" password="%[4]s" user_admin="%[4]s";
listener.name.client.scram-sha-512.sasl.jaas.config=\
  org.apache.kafka.common.security.scram.ScramLoginModule required \
  username="admin" password="%[4]s";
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
offsets.topic.replication.factor=%[7]d
transaction.state.log.num.partitions=2
transaction.state.log.replication.factor=%[7]d
transaction.state.log.min.isr=%[8]d
share.coordinator.state.topic.replication.factor=%[7]d
share.coordinator.state.topic.min.isr=%[8]d
`

// quickStart has the JVM start fast and run slowly.
const quickStart = "-XX:TieredStopAtLevel=1"

// clusterID needs no variety: a node never meets those of another cluster.
const clusterID = "aGVhZGdhdGUtbG9jYWwtMQ"

// Start runs the node, making its folder first if there is none.
func (k *Kafka) Start(ctx context.Context) error {
	for _, port := range []int{k.port, k.controllerPort} {
		if err := requireFree(ctx, "Kafka", port); err != nil {
			return err
		}
	}
	if err := k.writeProperties(); err != nil {
		return fmt.Errorf("write Kafka's properties: %w", err)
	}
	if !exists(filepath.Join(k.DataDir(), "meta.properties")) {
		if err := k.format(ctx); err != nil {
			return err
		}
	}
	args := []string{"kafka.Kafka", "server.properties"}
	if len(k.cluster) > 1 {
		// Several nodes on one machine are there to be restarted, not to be fast.
		args = slices.Insert(args, 0, quickStart)
	}
	process, err := Spawn("Kafka", k.command(args...), k.log(), syscall.SIGKILL)
	if err != nil {
		return err
	}
	k.process = process
	return process.awaitReady(ctx, k.probe)
}

func (k *Kafka) log() string { return filepath.Join(k.dir, "log") }

func (k *Kafka) writeProperties() error {
	var voters []string
	for i, node := range k.cluster {
		voters = append(voters, fmt.Sprint(i+1, "@", loopback(node.controllerPort)))
	}
	nodeID := slices.Index(k.cluster, k) + 1
	majority := len(voters)/2 + 1
	// The data folder is named relative to the working folder, because a properties file is not UTF-8.
	dataDir := filepath.Base(k.DataDir())
	properties := fmt.Appendf(nil, kafkaProperties, k.Address(), loopback(k.controllerPort), dataDir, k.Password,
		nodeID, strings.Join(voters, ","), len(voters), majority)
	if err := os.MkdirAll(k.dir, 0o700); err != nil {
		return err
	}
	return folder.WritePrivate(filepath.Join(k.dir, "server.properties"), properties)
}

// format makes the data folder, with the superuser's login in it.
func (k *Kafka) format(ctx context.Context) error {
	login := fmt.Sprintf("SCRAM-SHA-512=[name=%s,password=%s]", KafkaAdmin, k.Password)
	cmd := k.command(quickStart, "kafka.tools.StorageTool", "format",
		"--config", "server.properties", "--cluster-id", clusterID, "--add-scram", login)
	return runToEnd(ctx, "formatting Kafka's folder", cmd, k.log())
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
	// Kafka 4.3 can lose every SCRAM user if it restarts with a user's deletion in its metadata log and no snapshot before
	// it.
	snapshots, _ := fs.Glob(os.DirFS(k.DataDir()), "__cluster_metadata-0/*[1-9]*-*.checkpoint")
	if len(snapshots) == 0 {
		return errors.New("it has yet to take a snapshot of its metadata")
	}
	raw, err := kgo.NewClient(
		kgo.SeedBrokers(k.Address()),
		kgo.SASL(scram.Auth{User: KafkaAdmin, Pass: k.Password}.AsSha512Mechanism()),
		kgo.DisableClientMetrics(),
		kgo.RequestRetries(0),
	)
	if err != nil {
		return err
	}
	defer raw.Close()
	client := kadm.NewClient(raw)
	transactions := client.FindTxnCoordinators(ctx, "probe")
	groups := client.FindGroupCoordinators(ctx, "probe")
	return errors.Join(transactions.Error(), groups.Error())
}
