package harness

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-cdc/headgate/integration/link"
)

// KafkaProxy stands between a site and the broker, and holds or cuts the requests that a test chooses.
type KafkaProxy struct {
	tb      testing.TB
	Address string
	broker  string
	fault   atomic.Pointer[Fault]
}

// Fault is an effect that a proxy applies to the requests that match.
type Fault struct {
	matches func(KafkaRequest) bool
	effect  Effect
	hits    atomic.Int64
	over    chan struct{}
}

// Effect is what a fault does to a request.
type Effect int

// These are the effects.
const (
	Hold       Effect = iota // until the fault is over
	Cut                      // close the connection without passing the request on
	LoseAnswer               // pass it on, and close the connection in place of its answer
)

// KafkaRequest is a request as it is on the wire, without its length.
type KafkaRequest []byte

// Is reports whether the request is of a kind.
func (r KafkaRequest) Is(key kmsg.Key) bool { return kmsg.Key(binary.BigEndian.Uint16(r)) == key }

// Produced returns the partitions that a produce request writes records to, other than a checkpoint.
func (r KafkaRequest) Produced() (partitions []int32) {
	if !r.Is(kmsg.Produce) {
		return nil
	}
	request := kmsg.ProduceRequest{Version: int16(binary.BigEndian.Uint16(r[2:]))}
	const fixedHeader, noTags = 10, 1
	if err := request.ReadFrom(r[fixedHeader+int(binary.BigEndian.Uint16(r[8:]))+noTags:]); err != nil {
		panic(err)
	}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			var batch kmsg.RecordBatch
			if batch.ReadFrom(partition.Records) == nil && !isCheckpoint(batch) {
				partitions = append(partitions, partition.Partition)
			}
		}
	}
	return partitions
}

// AnyRequest matches every request.
func AnyRequest(KafkaRequest) bool { return true }

// AnyRecords matches the requests that write records other than a checkpoint.
func AnyRecords(r KafkaRequest) bool { return len(r.Produced()) > 0 }

// RequestsOf matches the requests of a kind.
func RequestsOf(key kmsg.Key) func(KafkaRequest) bool {
	return func(r KafkaRequest) bool { return r.Is(key) }
}

// RecordsAfterACommit matches the records that follow the first commit of some. It delays the very first
// beyond the time for which a Kafka transaction stays open, so that no machine is quick enough to send all in one.
func RecordsAfterACommit() func(KafkaRequest) bool {
	var sent, committed atomic.Bool
	return func(r KafkaRequest) bool {
		if r.Is(kmsg.EndTxn) && sent.Load() {
			committed.Store(true)
		}
		if AnyRecords(r) && !sent.Swap(true) {
			time.Sleep(600 * time.Millisecond)
		}
		return committed.Load() && AnyRecords(r)
	}
}

// Inject applies a fault until Heal, or until the next one replaces it.
func (p *KafkaProxy) Inject(e Effect, matches func(KafkaRequest) bool) *Fault {
	f := &Fault{matches: matches, effect: e, over: make(chan struct{})}
	p.replace(f)
	return f
}

// Heal ends the fault, and lets the requests that it holds go on.
func (p *KafkaProxy) Heal() { p.replace(nil) }

func (p *KafkaProxy) replace(f *Fault) {
	if old := p.fault.Swap(f); old != nil {
		close(old.over)
	}
}

// AwaitHit waits until a request has matched.
func (f *Fault) AwaitHit(tb testing.TB) {
	tb.Helper()
	Eventually(tb, func() error { return Unless(f.hits.Load() > 0, "no request has met the fault") })
}

func newKafkaProxy(tb testing.TB) *KafkaProxy {
	tb.Helper()
	return newKafkaProxyOn(tb, Must(new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0"))(tb))
}

func newKafkaProxyOn(tb testing.TB, listener net.Listener) *KafkaProxy {
	p := &KafkaProxy{tb: tb, Address: listener.Addr().String(), broker: Stack(tb).Kafka.Address()}
	var wg sync.WaitGroup
	wg.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			wg.Go(func() { p.serve(client) })
		}
	})
	tb.Cleanup(func() {
		_ = listener.Close()
		p.Heal()
		wg.Wait()
	})
	return p
}

func (p *KafkaProxy) serve(client net.Conn) {
	defer client.Close()
	broker, err := new(net.Dialer).DialContext(p.tb.Context(), "tcp", p.broker)
	if err != nil {
		return
	}
	var dropAnswers atomic.Bool
	requests := make(chan KafkaRequest, 64)
	clientGone := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		defer close(requests)
		defer close(clientGone)
		for frame := readFrame(client); frame != nil; frame = readFrame(client) {
			requests <- frame
		}
	})
	wg.Go(func() {
		defer client.Close()
		// The broker tells clients its own address, which must become ours.
		theirs := link.WireAddress(p.broker)
		ours := link.WireAddress(p.Address)
		for frame := readFrame(broker); frame != nil && !dropAnswers.Load(); frame = readFrame(broker) {
			writeFrame(client, bytes.ReplaceAll(frame, theirs, ours))
		}
	})
	open := true
	for request := range requests {
		open = open && p.admit(request, clientGone, &dropAnswers)
		if open {
			writeFrame(broker, request)
		} else {
			_ = client.Close()
		}
	}
	_ = broker.Close()
	wg.Wait()
}

// admit applies any fault to a request, and reports whether to pass it on.
func (p *KafkaProxy) admit(request KafkaRequest, clientGone <-chan struct{}, dropAnswers *atomic.Bool) bool {
	for f := p.fault.Load(); f != nil && f.matches(request); f = p.fault.Load() {
		f.hits.Add(1)
		if f.effect != Hold {
			dropAnswers.Store(true)
			return f.effect == LoseAnswer
		}
		select {
		case <-f.over:
		case <-clientGone:
			return false
		}
	}
	return true
}

func readFrame(r io.Reader) []byte {
	var size uint32
	if binary.Read(r, binary.BigEndian, &size) != nil {
		return nil
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil
	}
	return frame
}

func writeFrame(w io.Writer, frame []byte) {
	_, _ = w.Write(slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame))
}

var decompressor = kgo.DefaultDecompressor()

// isCheckpoint goes by content, because a produce request names its topics only by id.
func isCheckpoint(batch kmsg.RecordBatch) bool {
	records, _ := decompressor.Decompress(batch.Records, kgo.CompressionCodecType(batch.Attributes&7))
	return bytes.Contains(records, []byte(`"systemId"`)) || bytes.Contains(records, []byte(`{"nonce":`))
}
