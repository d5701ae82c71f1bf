package ipc

import (
	"bufio"
	"context"
	"io"
	"net"
	"time"

	"github.com/yarnctl/yarnctl/internal/base/socks"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

const (
	// greetTimeout covers name lookup, connecting, and the server's first reply. It
	// leaves room for two lost SYN packets.
	greetTimeout = 4500 * time.Millisecond
	// loginTimeout covers the rest of a login, including the KDC.
	loginTimeout = 30 * time.Second
)

// handshake is a connection that the server has greeted.
type handshake struct {
	address string
	socket  net.Conn
	r       *bufio.Reader
	offer   *hadooppb.RpcSasl
	remote  net.Addr // nil behind a proxy, which does not say where it connected
}

// greet connects and asks how to log in. Even simple authentication goes this
// way, because the answer shows that the server is alive and what it expects.
func greet(ctx context.Context, proxy socks.Proxy, address string) (*handshake, error) {
	ctx, cancel := context.WithTimeout(ctx, greetTimeout)
	defer cancel()
	socket, err := proxy.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	h := &handshake{address: address, socket: socket, r: bufio.NewReader(socket)}
	if proxy.Direct() {
		h.remote = socket.RemoteAddr()
	}
	err = h.withContext(ctx, func() (err error) {
		negotiate := saslFrame(&hadooppb.RpcSasl{State: hadooppb.RpcSasl_NEGOTIATE.Enum()})
		h.offer, err = h.exchange(append([]byte(preamble), negotiate...))
		return err
	})
	return h, err
}

// probe reports whether a server still answers.
func probe(ctx context.Context, proxy socks.Proxy, address string) error {
	h, err := greet(ctx, proxy, address)
	if err != nil {
		return err
	}
	return h.socket.Close()
}

// withContext runs f, interrupting its I/O when ctx ends. On failure it closes the socket.
func (h *handshake) withContext(ctx context.Context, f func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = h.socket.SetDeadline(time.Unix(1, 0)) })
	err := f()
	if !stop() && err == nil {
		err = ctx.Err()
	}
	if err != nil {
		_ = h.socket.Close()
	}
	return err
}

func (h *handshake) exchange(frame []byte) (*hadooppb.RpcSasl, error) {
	if _, err := h.socket.Write(frame); err != nil {
		return nil, err
	}
	return readSASL(h.r)
}

// dial connects and logs in. Any error but a LoginError is worth another try.
func (c *Client) dial(address string) (*conn, error) {
	h, err := greet(c.ctx, c.opts.Proxy, address)
	if err != nil {
		return nil, c.loginFailure(address, err)
	}
	ctx, cancel := context.WithTimeout(c.ctx, loginTimeout)
	defer cancel()
	r, w := io.Reader(h.r), io.Writer(h.socket)
	err = h.withContext(ctx, func() error {
		user, layer, err := c.authenticate(ctx, h)
		if err != nil {
			return err
		}
		if layer != nil {
			stream := &tokenStream{conn: duplex{r, w}, layer: layer, framing: inRPCs}
			r, w = stream, stream
		}
		about := &hadooppb.IpcConnectionContext{UserInfo: user, Protocol: &c.opts.Protocol}
		_, err = w.Write(Frame(requestHeader(c.id, contextCallID, -1), encode(about)))
		return err
	})
	if err != nil {
		return nil, c.loginFailure(address, err)
	}
	return c.serve(address, h.socket, r, w), nil
}
