package link

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"
)

// frame is a message as Kafka frames it.
func frame(body string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

// echo is a link to a server that answers each frame with itself.
type echo struct {
	t    *testing.T
	link *Link
	// received has the body of each frame that has reached the server.
	received chan string
}

func newEcho(t *testing.T, protocol Protocol) *echo {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	link, err := Open("127.0.0.1:0", listener.Addr().String(), protocol)
	if err != nil {
		t.Fatal(err)
	}
	e := &echo{t: t, link: link, received: make(chan string, 10)}
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() { e.serve(conn) })
		}
	})
	t.Cleanup(func() {
		link.Close()
		_ = listener.Close()
		serving.Wait()
	})
	return e
}

func (e *echo) serve(conn net.Conn) {
	defer conn.Close()
	for from := bufio.NewReader(conn); ; {
		message, err := readSized(from, 0, 4)
		if err != nil {
			return
		}
		e.received <- string(message[4:])
		_, _ = conn.Write(message)
	}
}

func (e *echo) dial() net.Conn {
	conn, err := new(net.Dialer).DialContext(e.t.Context(), "tcp", e.link.Address())
	if err != nil {
		e.t.Fatal(err)
	}
	e.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	return conn
}

// requireAnswer sends a frame and checks the answer. An empty one means that the link closes the connection.
func (e *echo) requireAnswer(conn net.Conn, request, want string) {
	e.t.Helper()
	_, _ = conn.Write(frame(request))
	answer, err := readSized(bufio.NewReader(conn), 0, 4)
	if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // Read does not wrap it.
		e.t.Fatalf("%q got neither an answer nor a close", request)
	}
	if got := string(answer[min(4, len(answer)):]); got != want {
		e.t.Fatalf("%q got the answer %q (%v), want %q", request, got, err, want)
	}
}

func TestCutClosesOpenConnectionsAndRefuseClosesNewOnes(t *testing.T) {
	e := newEcho(t, Kafka(nil))
	conn := e.dial()
	e.requireAnswer(conn, "before", "before")
	e.link.Cut()
	e.requireAnswer(conn, "cut", "")

	conn = e.dial()
	e.requireAnswer(conn, "again", "again")
	e.link.Set(Condition{Refuse: true})
	e.requireAnswer(e.dial(), "refused", "")
	e.requireAnswer(conn, "still open", "still open")
}

func TestStalledConnectionForwardsNothingWhileNewOnesWork(t *testing.T) {
	e := newEcho(t, Kafka(nil))
	stalled := e.dial()
	e.requireAnswer(stalled, "first", "first")
	e.link.Stall()
	_, _ = stalled.Write(frame("stalled"))
	e.requireAnswer(e.dial(), "second", "second")
	e.link.Heal()
	if rest, _ := io.ReadAll(stalled); len(rest) > 0 {
		t.Errorf("the stalled connection got %q", rest)
	}
	if got := <-e.received + " " + <-e.received; got != "first second" || len(e.received) > 0 {
		t.Errorf("the server got %q and %d more", got, len(e.received))
	}
}

func TestLostAnswerIsOfARequestThatArrived(t *testing.T) {
	e := newEcho(t, Kafka(nil))
	e.link.Set(Condition{LoseAnswer: func(request []byte) bool { return bytes.HasSuffix(request, []byte("commit")) }})
	conn := e.dial()
	e.requireAnswer(conn, "write", "write")
	e.requireAnswer(conn, "commit", "")
	if got := <-e.received + " " + <-e.received; got != "write commit" {
		t.Errorf("the server got %q", got)
	}
}

func TestForgedAnswerIsTheLast(t *testing.T) {
	e := newEcho(t, Kafka(nil))
	e.link.Set(Condition{Forge: func() []byte { return frame("forged") }})
	conn := e.dial()
	e.requireAnswer(conn, "honest", "forged")
	e.requireAnswer(conn, "next", "")
}

func TestMySQLAnswersAreReadByPacket(t *testing.T) {
	answers := append(MySQLPackets(make([]byte, mysqlMaxPayload)), MySQLPackets([]byte("next"))...)
	from := bufio.NewReader(bytes.NewReader(answers))
	var sizes []int
	for packet, err := MySQL().readAnswer(from); err == nil; packet, err = MySQL().readAnswer(from) {
		sizes = append(sizes, len(packet)-mysqlHeaderBytes)
	}
	if want := []int{mysqlMaxPayload, 0, len("next")}; !slices.Equal(sizes, want) {
		t.Errorf("the payloads have %d bytes, want %d", sizes, want)
	}
}

func TestKafkaAnswersNameTheLinkInPlaceOfTheBroker(t *testing.T) {
	const broker, link = "127.0.0.1:9092", "127.0.0.1:19092"
	e := newEcho(t, Kafka(map[string]string{broker: link}))
	e.requireAnswer(e.dial(), "at "+string(WireAddress(broker)), "at "+string(WireAddress(link)))
}
