package kafka

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestSizeThatIsNotReportedIsNotZero(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "rows"))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	broker.ControlKey(kmsg.DescribeLogDirs.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		return request.ResponseKind(), nil, true
	})
	client, err := Cluster{Brokers: broker.ListenAddrs()}.Client()
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	sizes, err := MeasureTopics(t.Context(), client, func(string) bool { return true })
	if err != nil || !slices.Equal(sizes.Offline, []string{"rows"}) {
		t.Errorf("got %+v, %v", sizes, err)
	}
}
