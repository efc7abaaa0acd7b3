package integration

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

// kafkaProxy stands between a site and the broker, and holds or cuts the requests that a test chooses.
type kafkaProxy struct {
	tb      testing.TB
	address string
	fault   atomic.Pointer[fault]
}

type fault struct {
	matches func(kafkaRequest) bool
	effect  effect
	hits    atomic.Int64
	over    chan struct{}
}

type effect int

const (
	hold       effect = iota // until the fault is over
	cut                      // close the connection without passing the request on
	loseAnswer               // pass it on, and close the connection in place of its answer
)

type kafkaRequest []byte // without its length

func (r kafkaRequest) is(key kmsg.Key) bool { return kmsg.Key(endian.BigEndian.Uint16(r)) == key }

// produced returns the partitions that a produce request writes records to, other than a checkpoint.
func (r kafkaRequest) produced() (partitions []int32) {
	if !r.is(kmsg.Produce) {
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

func everything(kafkaRequest) bool   { return true }
func anyRecords(r kafkaRequest) bool { return len(r.produced()) > 0 }

func requestsOf(key kmsg.Key) func(kafkaRequest) bool {
	return func(r kafkaRequest) bool { return r.is(key) }
}

// recordsAfterACommit matches the records that follow the first commit of some. It delays the very first
// beyond the time for which a Kafka transaction stays open, so that no machine is quick enough to send all in one.
func recordsAfterACommit() func(kafkaRequest) bool {
	var sent, committed atomic.Bool
	return func(r kafkaRequest) bool {
		if r.is(kmsg.EndTxn) && sent.Load() {
			committed.Store(true)
		}
		if anyRecords(r) && !sent.Swap(true) {
			time.Sleep(600 * time.Millisecond)
		}
		return committed.Load() && anyRecords(r)
	}
}

// inject applies a fault until heal, or until the next one replaces it.
func (p *kafkaProxy) inject(e effect, matches func(kafkaRequest) bool) *fault {
	f := &fault{matches: matches, effect: e, over: make(chan struct{})}
	p.replace(f)
	return f
}

func (p *kafkaProxy) heal() { p.replace(nil) }

func (p *kafkaProxy) replace(f *fault) {
	if old := p.fault.Swap(f); old != nil {
		close(old.over)
	}
}

func (f *fault) awaitHit(tb testing.TB) {
	tb.Helper()
	eventually(tb, func() error { return unless(f.hits.Load() > 0, "no request has met the fault") })
}

func newKafkaProxy(tb testing.TB) *kafkaProxy {
	tb.Helper()
	return newKafkaProxyOn(tb, must(new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0"))(tb))
}

func newKafkaProxyOn(tb testing.TB, listener net.Listener) *kafkaProxy {
	p := &kafkaProxy{tb: tb, address: listener.Addr().String()}
	var wg sync.WaitGroup
	wg.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			wg.Go(func() { p.serve(client) })
		}
	})
	tb.Cleanup(func() {
		_ = listener.Close()
		p.heal()
		wg.Wait()
	})
	return p
}

func (p *kafkaProxy) serve(client net.Conn) {
	defer client.Close()
	broker, err := new(net.Dialer).DialContext(p.tb.Context(), "tcp", stack.Kafka.Address())
	if err != nil {
		return
	}
	var deaf atomic.Bool
	requests, clientGone := make(chan kafkaRequest, 64), make(chan struct{})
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
		theirs, ours := link.WireAddress(stack.Kafka.Address()), link.WireAddress(p.address)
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

func (p *kafkaProxy) admit(request kafkaRequest, clientGone <-chan struct{}, deaf *atomic.Bool) bool {
	for f := p.fault.Load(); f != nil && f.matches(request); f = p.fault.Load() {
		f.hits.Add(1)
		if f.effect != hold {
			deaf.Store(true)
			return f.effect == loseAnswer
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
