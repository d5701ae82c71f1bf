package agentlink

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/internal/base/pause"
)

const (
	// handshakeTimeout keeps strangers from holding connections open.
	handshakeTimeout = 30 * time.Second
	// acceptAgain gives a process that is out of files time to close some.
	acceptAgain = 100 * time.Millisecond
)

// Listener serves the agents that connect to a port, and yields the TLS connections of everyone else.
type Listener struct {
	net.Listener
	config *tls.Config
	serve  func(*Conn)
	others chan net.Conn
	closed <-chan struct{}
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

// Listen takes over a port. serve is called with each agent's connection, and must close it.
func Listen(ctx context.Context, port net.Listener, config *tls.Config, serve func(*Conn)) *Listener {
	ctx, cancel := context.WithCancel(ctx)
	l := &Listener{Listener: port, config: config.Clone(), serve: serve, others: make(chan net.Conn), closed: ctx.Done(), cancel: cancel}
	l.config.NextProtos = []string{protocol, "h2", "http/1.1"}
	l.tasks.Go(func() {
		defer cancel()
		for {
			raw, err := port.Accept()
			if err == nil {
				l.tasks.Go(func() { l.route(ctx, raw) })
			} else if errors.Is(err, net.ErrClosed) || pause.Sleep(ctx, acceptAgain) != nil {
				return
			}
		}
	})
	return l
}

func (l *Listener) route(ctx context.Context, raw net.Conn) {
	bounded, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn := tls.Server(raw, l.config)
	switch {
	case conn.HandshakeContext(bounded) != nil:
		_ = raw.Close()
	case conn.ConnectionState().NegotiatedProtocol == protocol:
		l.tasks.Go(func() { l.serve(newConn(conn)) }) // not on this goroutine, whose stack the handshake has made large
	default:
		select {
		case l.others <- conn:
		case <-l.closed:
			_ = raw.Close()
		}
	}
}

// Accept returns the next connection that is no agent's.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.others:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close closes the port, and leaves the agents' connections open.
func (l *Listener) Close() error {
	l.cancel()
	return l.Listener.Close()
}

// Wait returns once the port is closed and every call of serve has returned.
func (l *Listener) Wait() { l.tasks.Wait() }
