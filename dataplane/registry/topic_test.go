package registry

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/headgate-cdc/headgate/dataplane/kafka"
)

// topicOpener returns a function that opens the same built-in registry anew, as another worker would.
func topicOpener(t *testing.T) func() *Topic {
	t.Helper()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "schemas"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	return func() *Topic {
		topic := InTopic(kafka.Cluster{Brokers: broker.ListenAddrs()}, "schemas")
		t.Cleanup(topic.Close)
		return topic
	}
}

func mustRegister(t *testing.T, r Registry, subject, schema string) int32 {
	t.Helper()
	id, err := r.Register(t.Context(), subject, schema)
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func TestTopicNumbersVersionsBySubjectAndSharesIDs(t *testing.T) {
	open := topicOpener(t)
	writer := open()
	intID := mustRegister(t, writer, "a-value", `"int"`)
	longID := mustRegister(t, writer, "a-value", `"long"`)
	mustRegister(t, writer, "b-value", `"long"`)
	if again := mustRegister(t, open(), "a-value", `"int"`); again != intID {
		t.Errorf("another worker got the id %d, not %d", again, intID)
	}

	want := []Version{{"a-value", 1, intID, `"int"`}, {"a-value", 2, longID, `"long"`}, {"b-value", 1, longID, `"long"`}}
	got, err := open().Versions(t.Context())
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestTopicFindsASchemaThatWasAddedAfterItsLastReading(t *testing.T) {
	open := topicOpener(t)
	reader := open()
	if schema, err := reader.Schema(t.Context(), 7); schema != "" || err != nil {
		t.Fatalf("an unknown id gives %q, %v", schema, err)
	}
	id := mustRegister(t, open(), "a-value", `"int"`)
	if schema, err := reader.Schema(t.Context(), id); schema != `"int"` || err != nil {
		t.Errorf("got %q, %v", schema, err)
	}
}

func TestTopicRefusesASchemaThatIsTooLarge(t *testing.T) {
	topic := topicOpener(t)()
	if _, err := topic.Register(t.Context(), "a-value", strings.Repeat("x", MaxSchemaBytes+1)); !errors.Is(err, ErrFull) {
		t.Errorf("got %v", err)
	}
}

func TestCollidingSchemaTakesTheNextID(t *testing.T) {
	var known index
	id := known.versionFor("a-value", `"int"`).ID
	known.add(Version{Subject: "b-value", Version: 1, ID: id, Schema: `"string"`})
	if got := known.versionFor("a-value", `"int"`).ID; got != id+1 {
		t.Errorf("got %d after %d", got, id)
	}
}
