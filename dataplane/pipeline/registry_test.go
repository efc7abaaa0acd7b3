package pipeline

import (
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/format"
	"github.com/headgate-cdc/headgate/dataplane/quota"
	"github.com/headgate-cdc/headgate/tenants"
)

func TestMarkedRecordsAreCommittedWhileASchemaRegistryIsSlow(t *testing.T) {
	out := newOutbox(1<<20, quota.NewMemory(tenants.GiB).Open().Hold(), nil)
	writer := newScribe(out)
	if err := writer.transaction(1); err != nil {
		t.Fatal(err)
	}

	// The registry answers only once the first transaction has been taken for its commit.
	options := format.Options{MaxRecordBytes: 1 << 20, Format: connectors.FormatOptions{Encoding: connectors.Avro, KeyEncoding: "json"}}
	options.Register = func(string, string) (int32, error) {
		taken := make(chan parcel, 1)
		go func() {
			first, _ := out.next()
			taken <- first
		}()
		select {
		case <-taken:
		case <-time.After(time.Minute):
			t.Fatal("the commit waits for the registry")
		}
		return 7, nil
	}
	writer.encoder = format.NewEncoder(options, notes, &format.Topic{Partitions: 1})
	if err := writer.transaction(1, 1); err != nil {
		t.Fatal(err)
	}
	second, _ := out.next()
	if keys := keysOf(second.records); len(keys) != 2 || keys[0] != `{"n":2}` || keys[1] != `{"n":3}` {
		t.Errorf("the second commit has the keys %q", keys)
	}
}
