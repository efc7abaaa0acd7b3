package web

import (
	"strings"

	"github.com/headgate-cdc/headgate/controlplane"
	"github.com/headgate-cdc/headgate/tenants"
)

func showConsumers(v *visit) error {
	credentials, err := v.service.Credentials.List(v.ctx, v.caller, v.tenant.Name)
	if err != nil {
		return err
	}
	return v.render(consumersPage(v, credentials, v.snippets(v.tenant.Kafka)))
}

// showGroups has a request of its own, since it waits for Kafka.
func showGroups(v *visit) error {
	groups, err := v.service.Groups.List(v.ctx, v.caller, v.tenant.Name)
	if err != nil {
		return v.render(groupsFailed(v.problemOf(err)))
	}
	return v.render(groupList(v, groups))
}

func issueCredential(v *visit) error {
	return v.revealCredential(v.service.Credentials.Issue(v.ctx, v.caller, v.tenant.Name, tenants.CredentialRequest{Name: v.text("name")}))
}

func rotateCredential(v *visit) error {
	rotation, err := v.rotation()
	if err != nil {
		return err
	}
	return v.revealCredential(v.service.Credentials.Rotate(v.ctx, v.caller, v.tenant.Name, v.r.PathValue("id"), rotation))
}

func (v *visit) revealCredential(credential tenants.Credential, err error) error {
	if err != nil {
		return err
	}
	return v.render(credentialReveal(credential, v.snippets(credential.Kafka)))
}

func revokeCredential(v *visit) error {
	credential, err := v.service.Credentials.Revoke(v.ctx, v.caller, v.tenant.Name, v.r.PathValue("id"))
	return v.done(err, here, "Revoking the login %s.", credential.Name)
}

// snippet is a way to read a topic.
type snippet struct{ client, text string }

// snippets read the tenant's fullest topic. A failure to find that must not cost a password that is shown once.
func (v *visit) snippets(k tenants.KafkaAccess) []snippet {
	chosen := tenants.HeldTopic{Name: k.TopicPrefix + "CONNECTOR.public.TABLE", StorageBytes: -1}
	topics, _, _ := v.service.Topics.List(v.ctx, v.caller, v.tenant.Name, controlplane.Page{Limit: 100})
	for _, topic := range topics {
		if topic.Table != "" && topic.StorageBytes > chosen.StorageBytes {
			chosen = topic
		}
	}
	dial := ""
	if k.SecurityProtocol == tenants.OverTLS {
		dial = "\n\tkgo.DialTLS(),"
	}
	username, password := k.LoginOrPlaceholders()
	fill := strings.NewReplacer("$DIAL", dial, "$BROKERS", strings.Join(k.Brokers, ","), "$PROTOCOL", k.SecurityProtocol, "$MECHANISM", k.Mechanism,
		"$USER", username, "$PASSWORD", password, "$GROUP", k.GroupPrefix+"app", "$TOPIC", chosen.Name)
	return []snippet{
		{"kcat", strings.ReplaceAll(k.Clients.Kcat, " -X ", " \\\n  -X ") + " \\\n  -C -t " + chosen.Name},
		{"Java", k.Clients.Java},
		{"librdkafka", k.Clients.Librdkafka},
		{"Python", fill.Replace(pythonSnippet)},
		{"Go", fill.Replace(goSnippet)},
	}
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
