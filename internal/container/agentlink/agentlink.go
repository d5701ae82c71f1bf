// Package agentlink is the connection between an agent and its master: protobuf messages straight over mutual TLS, on the
// master's one port. It is not HTTP/2, which would cost the master several times the memory for each agent.
package agentlink

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/app/appkey"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// protocol is how the TLS handshake tells an agent from a client.
	protocol = "yarnctl-agent"
	// dialTimeout is short because a master that does not answer has usually moved.
	dialTimeout = 3 * time.Second
	// patience is how late the other side may be with a handshake, a heartbeat, or taking a write.
	patience = 10 * time.Second
	// recordSize bounds a TLS record, since the receiver keeps a buffer as large as the largest for good.
	recordSize = 4 << 10
	// readAhead holds a heartbeat. TLS has its own buffer below it.
	readAhead = 256
)

// deadAfter is when the kernel gives a silent node up, however far apart the heartbeats are.
const deadAfter = 15 * time.Second

var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 2 * deadAfter / 5, Interval: deadAfter / 5, Count: 3}

// Conn is either end. One goroutine at a time may send, and one may receive.
type Conn struct {
	tls *tls.Conn
	in  *bufio.Reader
}

func newConn(conn *tls.Conn) *Conn {
	if tcp, ok := conn.NetConn().(*net.TCPConn); ok {
		_ = tcp.SetKeepAliveConfig(keepAlive) // failing that, the heartbeats notice
		limitUnacknowledged(tcp)
	}
	return &Conn{tls: conn, in: bufio.NewReaderSize(conn, readAhead)}
}

// Dial connects to the master at host:port.
func Dial(ctx context.Context, key *pb.Key, address string) (*Conn, error) {
	config, err := appkey.TLS(key)
	if err != nil {
		return nil, err
	}
	config.NextProtos = []string{protocol}
	config.CurvePreferences = []tls.CurveID{tls.SecP256r1MLKEM768, tls.CurveP256} // the first is post-quantum like the default, and costs the master less
	raw, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn := tls.Client(raw, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = raw.Close()
		return nil, fmt.Errorf("the TLS handshake with %s: %w", address, err)
	}
	return newConn(conn), nil
}

// Send writes messages together, each after its length.
func Send[M proto.Message](c *Conn, messages ...M) (err error) {
	var data []byte
	for _, message := range messages {
		data = binary.AppendUvarint(data, uint64(proto.Size(message)))
		data, err = proto.MarshalOptions{}.MarshalAppend(data, message)
		if err != nil {
			return err
		}
	}
	for record := range slices.Chunk(data, recordSize) {
		_ = c.tls.SetWriteDeadline(time.Now().Add(2 * patience)) // it fails only on a closed connection
		if _, err := c.tls.Write(record); err != nil {
			return err
		}
	}
	return nil
}

// Receive reads the next message. It fails if the other side has let the time of a heartbeat pass by far.
func (c *Conn) Receive(message proto.Message, heartbeat time.Duration) error {
	return protodelim.UnmarshalOptions{MaxSize: appkey.MaxMessage}.UnmarshalFrom(timedReader{c, heartbeat + patience}, message)
}

// timedReader gives each read its own deadline, so that a large message may take as long as it keeps coming.
type timedReader struct {
	*Conn
	limit time.Duration
}

func (r timedReader) extend() {
	if r.in.Buffered() == 0 {
		_ = r.tls.SetReadDeadline(time.Now().Add(r.limit)) // as in Send
	}
}

func (r timedReader) Read(p []byte) (int, error) {
	r.extend()
	return r.in.Read(p)
}

func (r timedReader) ReadByte() (byte, error) {
	r.extend()
	return r.in.ReadByte()
}

// Close ends the connection at once, also under a send or a receive.
func (c *Conn) Close() { _ = c.tls.NetConn().Close() }
