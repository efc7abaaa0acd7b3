package harness

import (
	"bytes"
	endian "encoding/binary"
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
	fault   atomic.Pointer[Fault]
}

type Fault struct {
	matches func(KafkaRequest) bool
	effect  Effect
	hits    atomic.Int64
	over    chan struct{}
}

type Effect int

const (
	Hold       Effect = iota // until the fault is over
	Cut                      // close the connection without passing the request on
	LoseAnswer               // pass it on, and close the connection in place of its answer
)

type KafkaRequest []byte // without its length

func (r KafkaRequest) Is(key kmsg.Key) bool { return kmsg.Key(endian.BigEndian.Uint16(r)) == key }

// Produced returns the partitions that a produce request writes records to, other than a checkpoint.
func (r KafkaRequest) Produced() (partitions []int32) {
	if !r.Is(kmsg.Produce) {
		return nil
	}
	request := kmsg.ProduceRequest{Version: int16(endian.BigEndian.Uint16(r[2:]))}
	const fixedHeader, noTags = 10, 1
	if err := request.ReadFrom(r[fixedHeader+int(endian.BigEndian.Uint16(r[8:]))+noTags:]); err != nil {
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

func AnyRequest(KafkaRequest) bool   { return true }
func AnyRecords(r KafkaRequest) bool { return len(r.Produced()) > 0 }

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

// Inject applies a fault until heal, or until the next one replaces it.
func (p *KafkaProxy) Inject(e Effect, matches func(KafkaRequest) bool) *Fault {
	f := &Fault{matches: matches, effect: e, over: make(chan struct{})}
	p.replace(f)
	return f
}

func (p *KafkaProxy) Heal() { p.replace(nil) }

func (p *KafkaProxy) replace(f *Fault) {
	if old := p.fault.Swap(f); old != nil {
		close(old.over)
	}
}

func (f *Fault) AwaitHit(tb testing.TB) {
	tb.Helper()
	Eventually(tb, func() error { return Unless(f.hits.Load() > 0, "no request has met the fault") })
}

func newKafkaProxy(tb testing.TB) *KafkaProxy {
	tb.Helper()
	return newKafkaProxyOn(tb, Must(new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0"))(tb))
}

func newKafkaProxyOn(tb testing.TB, listener net.Listener) *KafkaProxy {
	p := &KafkaProxy{tb: tb, Address: listener.Addr().String()}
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
	broker, err := new(net.Dialer).DialContext(p.tb.Context(), "tcp", Stack(p.tb).Kafka.Address())
	if err != nil {
		return
	}
	var deaf atomic.Bool
	requests, clientGone := make(chan KafkaRequest, 64), make(chan struct{})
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
		theirs, ours := link.WireAddress(Stack(p.tb).Kafka.Address()), link.WireAddress(p.Address)
		for frame := readFrame(broker); frame != nil && !deaf.Load(); frame = readFrame(broker) {
			writeFrame(client, bytes.ReplaceAll(frame, theirs, ours))
		}
	})
	open := true
	for request := range requests {
		if open = open && p.admit(request, clientGone, &deaf); open {
			writeFrame(broker, request)
		} else {
			_ = client.Close()
		}
	}
	_ = broker.Close()
	wg.Wait()
}

func (p *KafkaProxy) admit(request KafkaRequest, clientGone <-chan struct{}, deaf *atomic.Bool) bool {
	for f := p.fault.Load(); f != nil && f.matches(request); f = p.fault.Load() {
		f.hits.Add(1)
		if f.effect != Hold {
			deaf.Store(true)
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
	if endian.Read(r, endian.BigEndian, &size) != nil {
		return nil
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil
	}
	return frame
}

func writeFrame(w io.Writer, frame []byte) {
	_, _ = w.Write(slices.Concat(endian.BigEndian.AppendUint32(nil, uint32(len(frame))), frame))
}

var decompressor = kgo.DefaultDecompressor()

// isCheckpoint goes by content, because a produce request names its topics only by id.
func isCheckpoint(batch kmsg.RecordBatch) bool {
	records, _ := decompressor.Decompress(batch.Records, kgo.CompressionCodecType(batch.Attributes&7))
	return bytes.Contains(records, []byte(`"systemId"`)) || bytes.Contains(records, []byte(`{"nonce":`))
}
