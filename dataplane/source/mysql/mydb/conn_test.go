package mydb

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source/connection"
	"github.com/headgate-cdc/headgate/dataplane/source/mysql/gtid"
	"github.com/headgate-cdc/headgate/internal/lib/egress"
)

// repeating gives the same bytes again and again.
type repeating struct {
	pattern []byte
	at      int
}

func (r *repeating) Read(p []byte) (int, error) {
	n := copy(p, r.pattern[r.at:])
	r.at = (r.at + n) % len(r.pattern)
	return n, nil
}

func fragment(length int) []byte {
	return append([]byte{byte(length), byte(length >> 8), byte(length >> 16), 0}, bytes.Repeat([]byte("x"), length)...)
}

func TestPacketsAreJoinedBoundedAndMetered(t *testing.T) {
	full := fragment(maxFragmentBytes)
	from := io.MultiReader(
		bytes.NewReader(fragment(3)),
		bytes.NewReader(full), bytes.NewReader(fragment(0)),
		io.LimitReader(&repeating{pattern: full}, 9*int64(len(full))), bytes.NewReader(fragment(1)),
		bytes.NewReader(fragment(5)),
	)
	held := 0
	r := packetReader{from: bufio.NewReaderSize(from, bufferBytes)}
	r.large.Allow = func(bytes int) func() {
		held += bytes
		return func() { held -= bytes }
	}
	for _, want := range []struct {
		length, held int
		err          error
	}{
		{3, 0, nil},
		{maxFragmentBytes, maxFragmentBytes, nil},
		{8 * maxFragmentBytes, 8 * maxFragmentBytes, ErrTooLarge},
		{5, 0, nil},
	} {
		if packet, err := r.next(); len(packet) != want.length || held != want.held || !errors.Is(err, want.err) {
			t.Fatalf("got %d bytes, with %d held and %v; want %+v", len(packet), held, err, want)
		}
	}

	r = packetReader{from: bufio.NewReaderSize(bytes.NewReader(full), bufferBytes)}
	r.large.Allow = func(int) func() { return nil }
	if _, err := r.next(); !errors.Is(err, connection.ErrNoMemory) {
		t.Errorf("without an allowance: %v", err)
	}
}

func TestAServerThatIsNoMySQLFailsTheLogin(t *testing.T) {
	for name, greeting := range map[string]io.Reader{
		"a greeting that is cut short": strings.NewReader("\x02\x00\x00\x00\x0a8"),
		"a greeting without end":       &repeating{pattern: fragment(maxFragmentBytes)},
	} {
		dial := func(context.Context, string, string) (net.Conn, error) {
			client, server := net.Pipe()
			go func() { _, _ = io.Copy(server, greeting) }()
			return client, nil
		}
		db, err := Open(connectors.Source{URL: "mysql://app:secret@db.example.com/shop"}, dial)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := db.Connect(t.Context()); !strings.HasPrefix(Diagnose(err).Message, "No MySQL or MariaDB server") {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestInterruptionsDoNotHideASilentServer(t *testing.T) {
	client, _ := net.Pipe()
	s := &socket{Conn: client, silence: 20 * time.Millisecond, isInterruptible: true}
	interruptions := 0
	for {
		timer := time.AfterFunc(time.Millisecond, s.interrupt)
		_, err := s.Read(make([]byte, 1))
		timer.Stop()
		if !errors.Is(err, errInterrupted) {
			break
		}
		interruptions++
		if interruptions > 1000 {
			t.Fatal("the silence has outlasted its limit")
		}
	}
}

func TestEveryHostPassesTheAddressGuard(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	at := listener.Addr().String()
	for _, hosts := range []string{at, at + "," + at} {
		db, err := Open(connectors.Source{URL: "mysql://app:secret@" + hosts + "/shop"}, egress.Guard{}.DialContext)
		if err != nil {
			t.Fatal(err)
		}
		_, err = db.OpenDump(t.Context(), Replica{}, gtid.Set{})
		if d := Diagnose(err); d.State != connectors.Blocked || !strings.Contains(d.Message, "not at a public address") {
			t.Errorf("%s gives %+v", hosts, d)
		}
	}
}
