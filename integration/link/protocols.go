package link

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Protocol tells where one message ends and the next begins.
type Protocol struct {
	readRequest, readAnswer func(*bufio.Reader) ([]byte, error)
}

// Postgres is for connections with sslmode=disable.
func Postgres() Protocol {
	return Protocol{
		readRequest: readAvailable,
		readAnswer:  func(r *bufio.Reader) ([]byte, error) { return readSized(r, 1, 1) },
	}
}

// MySQL is for connections to MySQL or MariaDB with sslmode=disable. Each packet counts as a message.
func MySQL() Protocol {
	return Protocol{readRequest: readAvailable, readAnswer: func(r *bufio.Reader) ([]byte, error) {
		header, err := r.Peek(mysqlHeaderBytes)
		if err != nil {
			return nil, err
		}
		return readFull(r, mysqlHeaderBytes+int(binary.LittleEndian.Uint32(header)&mysqlMaxPayload))
	}}
}

const (
	// A packet's header has three bytes of length and a sequence number.
	mysqlHeaderBytes = 4
	mysqlMaxPayload  = 1<<24 - 1
)

// MySQLPackets frames a payload as the answer to a request. The first packet that is not full is the last.
func MySQLPackets(payload []byte) (packets []byte) {
	for sequence := uint32(1); ; sequence++ {
		size := min(len(payload), mysqlMaxPayload)
		packets = binary.LittleEndian.AppendUint32(packets, sequence<<24|uint32(size))
		packets = append(packets, payload[:size]...)
		payload = payload[size:]
		if size < mysqlMaxPayload {
			return packets
		}
	}
}

// Kafka replaces in answers each broker's own address by that of its link.
func Kafka(links map[string]string) Protocol {
	read := func(r *bufio.Reader) ([]byte, error) { return readSized(r, 0, 4) }
	replacements := map[string][]byte{}
	for broker, link := range links {
		replacements[string(WireAddress(broker))] = WireAddress(link)
	}
	return Protocol{readRequest: read, readAnswer: func(r *bufio.Reader) ([]byte, error) {
		answer, err := read(r)
		for theirs, ours := range replacements {
			answer = bytes.ReplaceAll(answer, []byte(theirs), ours)
		}
		return answer, err
	}}
}

// EndsTransaction reports whether a request to Kafka commits or aborts one.
func EndsTransaction(request []byte) bool {
	return kmsg.Key(binary.BigEndian.Uint16(request[4:])) == kmsg.EndTxn
}

// WireAddress returns a broker's address as Kafka's answers hold it.
func WireAddress(address string) []byte {
	parsed := netip.MustParseAddrPort(address)
	return binary.BigEndian.AppendUint32([]byte(parsed.Addr().String()), uint32(parsed.Port()))
}

// readAvailable waits for any bytes, and returns all that have come.
func readAvailable(r *bufio.Reader) ([]byte, error) {
	if _, err := r.Peek(1); err != nil {
		return nil, err
	}
	return readFull(r, r.Buffered())
}

// readSized reads a message that has its length at an offset, leaving some bytes uncounted.
func readSized(r *bufio.Reader, offset, uncounted int) ([]byte, error) {
	header, err := r.Peek(offset + 4)
	if err != nil {
		return nil, err
	}
	return readFull(r, int(binary.BigEndian.Uint32(header[offset:]))+uncounted)
}

func readFull(r io.Reader, size int) ([]byte, error) {
	message := make([]byte, size)
	_, err := io.ReadFull(r, message)
	return message, err
}
