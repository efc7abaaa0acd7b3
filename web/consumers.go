package web

import (
	"slices"
	"strings"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

func showConsumers(r *request) error {
	credentials, err := r.service.Credentials.List(r.ctx, r.caller, r.tenant.Name)
	if err != nil {
		return err
	}
	return r.render(consumersPage(r, credentials, snippetsFor(r, r.tenant.Kafka)))
}

// showGroups has a request of its own, since it waits for Kafka.
func showGroups(r *request) error {
	groups, err := r.service.Groups.List(r.ctx, r.caller, r.tenant.Name)
	if err != nil {
		return r.render(groupsFailed(r.problemOf(err)))
	}
	return r.render(groupList(r, groups))
}

func issueCredential(r *request) error {
	wanted := tenants.CredentialRequest{Name: r.text("name")}
	credential, err := r.service.Credentials.Issue(r.ctx, r.caller, r.tenant.Name, wanted)
	if err != nil {
		return err
	}
	return r.render(credentialSecrets(credential, snippetsFor(r, credential.Kafka)))
}

func rotateCredential(r *request) error {
	rotation, err := readRotation(r)
	if err != nil {
		return err
	}
	credential, err := r.service.Credentials.Rotate(r.ctx, r.caller, r.tenant.Name, r.pathValue("id"), rotation)
	if err != nil {
		return err
	}
	return r.render(credentialSecrets(credential, snippetsFor(r, credential.Kafka)))
}

// isLastLogin reports whether revoking a login would leave the tenant's consumers without any.
func isLastLogin(all []tenants.Credential, login tenants.Credential) bool {
	return !slices.ContainsFunc(all, func(other tenants.Credential) bool {
		return other.ID != login.ID && other.State != tenants.CredentialRevoking
	})
}

func revokeCredential(r *request) error {
	credential, err := r.service.Credentials.Revoke(r.ctx, r.caller, r.tenant.Name, r.pathValue("id"))
	if err != nil {
		return err
	}
	return r.done(here, "Revoking the login %s.", credential.Name)
}

// snippet is the settings or the code with which one kind of client reads a topic.
type snippet struct{ client, text string }

func snippetsFor(r *request, access tenants.KafkaAccess) []snippet {
	topic := exampleTopic(r, access)
	username, password := access.LoginOrPlaceholders()
	fill := strings.NewReplacer(
		"$DIAL", either(access.SecurityProtocol == tenants.OverTLS, "\n\tkgo.DialTLS(),", ""),
		"$BROKERS", strings.Join(access.Brokers, ","),
		"$PROTOCOL", access.SecurityProtocol,
		"$MECHANISM", access.Mechanism,
		"$USER", username,
		"$PASSWORD", password,
		"$GROUP", access.GroupPrefix+"app",
		"$TOPIC", topic,
	)
	return []snippet{
		{"kcat", strings.ReplaceAll(access.Clients.Kcat, " -X ", " \\\n  -X ") + " \\\n  -C -t " + topic},
		{"Java", access.Clients.Java},
		{"librdkafka", access.Clients.Librdkafka},
		{"Python", fill.Replace(pythonSnippet)},
		{"Go", fill.Replace(goSnippet)},
	}
}

// exampleTopic returns the name of the tenant's largest topic of a table, or else a placeholder.
// It ignores errors, because failing here would lose a password that is shown only once.
func exampleTopic(r *request, access tenants.KafkaAccess) string {
	largest := tenants.HeldTopic{Name: access.TopicPrefix + "CONNECTOR.public.TABLE", StorageBytes: -1}
	topics, _, _ := r.service.Topics.List(r.ctx, r.caller, r.tenant.Name, controlplane.Page{Limit: 100})
	for _, topic := range topics {
		if topic.Table != "" && topic.StorageBytes > largest.StorageBytes {
			largest = topic
		}
	}
	return largest.Name
}

const pythonSnippet = `from confluent_kafka import Consumer

consumer = Consumer({
    "bootstrap.servers": "$BROKERS",
    "security.protocol": "$PROTOCOL",
    "sasl.mechanism": "$MECHANISM",
    "sasl.username": "$USER",
    "sasl.password": "$PASSWORD",
    "isolation.level": "read_committed",
    "group.id": "$GROUP",
    "auto.offset.reset": "earliest",
})
consumer.subscribe(["$TOPIC"])
while True:
    record = consumer.poll()
    print(record.error() or record.value())`

const goSnippet = `// With github.com/twmb/franz-go/pkg/kgo and pkg/sasl/scram.
client, err := kgo.NewClient(
	kgo.SeedBrokers(strings.Split("$BROKERS", ",")...),$DIAL
	kgo.SASL(scram.Auth{User: "$USER", Pass: "$PASSWORD"}.AsSha512Mechanism()),
	kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	kgo.ConsumerGroup("$GROUP"),
	kgo.ConsumeTopics("$TOPIC"),
)
for err == nil {
	fetches := client.PollFetches(context.Background())
	fetches.EachRecord(func(r *kgo.Record) { fmt.Printf("%s\n", r.Value) })
	err = fetches.Err()
}
log.Fatal(err)`
