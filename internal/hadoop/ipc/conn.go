package ipc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/internal/base/pause"
	"github.com/yarnctl/yarnctl/internal/base/wake"
)

const (
	// idleTimeout closes a quiet connection before a firewall forgets it.
	idleTimeout = 30 * time.Second
	// After probeAfter without a reply, the server is asked on a new connection
	// whether it is still there. That tells a slow call from a dead machine.
	probeAfter = time.Second
	// replyTimeout bounds a call to a server that is there. It is Hadoop's default.
	replyTimeout = 2 * time.Minute
)

var errRetired = errors.New("connection no longer needed")

// conn is one logged-in connection, shared by concurrent calls.
type conn struct {
	ctx    context.Context // its cause is why the connection ended
	end    context.CancelCauseFunc
	outbox chan []byte
	// used wakes the watcher of an idle connection.
	used wake.Signal

	mu           sync.Mutex
	pending      map[int32]pendingCall // kept until the reply, even if the caller has left
	lastActivity time.Time             // the server's last answer, or the first call after an idle time
	retired      bool
}

type pendingCall struct {
	sentAt time.Time
	reply  chan reply
}

// serve starts the goroutines of a connection. They end with it, and it ends with the client.
func (c *Client) serve(address string, socket net.Conn, r io.Reader, w io.Writer) *conn {
	cn := &conn{outbox: make(chan []byte), used: wake.New(), pending: map[int32]pendingCall{}, lastActivity: time.Now()}
	cn.ctx, cn.end = context.WithCancelCause(c.ctx)
	c.wg.Go(func() { cn.end(cn.read(r)) })
	c.wg.Go(func() { cn.write(socket, w) })
	c.wg.Go(func() {
		cn.end(cn.watch(func() error { return probe(cn.ctx, c.opts.Proxy, address) }))
		_ = socket.Close()
	})
	return cn
}

func (c *conn) roundTrip(ctx context.Context, id int32, frame []byte) ([]byte, error) {
	call := pendingCall{sentAt: time.Now(), reply: make(chan reply, 1)}
	c.mu.Lock()
	if len(c.pending) == 0 {
		c.lastActivity = call.sentAt
	}
	c.pending[id] = call
	c.used.Send()
	c.mu.Unlock()

	select {
	case c.outbox <- frame:
	case <-c.ctx.Done():
		return nil, c.failure()
	case <-ctx.Done():
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.pending, id)
		return nil, ctx.Err()
	}

	select {
	case r := <-call.reply:
		return r.body, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-c.ctx.Done():
	}
	select {
	case r := <-call.reply: // it came just before the end
		return r.body, r.err
	default:
		return nil, c.failure()
	}
}

// failure is the error for a call whose connection has ended.
func (c *conn) failure() error {
	cause := context.Cause(c.ctx)
	if _, fatal := errors.AsType[*RemoteError](cause); fatal {
		return cause
	}
	return &lostError{cause}
}

func (c *conn) read(r io.Reader) error {
	for {
		answer, err := readReply(r)
		if err != nil {
			return err
		}
		c.mu.Lock()
		call, expected := c.pending[answer.callID]
		delete(c.pending, answer.callID)
		c.lastActivity = time.Now()
		c.mu.Unlock()
		if !expected {
			return fmt.Errorf("a reply to call %d, which was never made", answer.callID)
		}
		call.reply <- answer
	}
}

func (c *conn) write(socket net.Conn, w io.Writer) {
	for {
		select {
		case <-c.ctx.Done():
			return
		case frame := <-c.outbox:
			if _, err := w.Write(frame); err != nil {
				// The reader ends the connection: the server may have said why it hung up.
				_ = socket.SetReadDeadline(time.Now().Add(probeAfter))
				return
			}
		}
	}
}

// watch returns when the connection has ended, or with a reason to end it: it is idle, or the server is gone.
func (c *conn) watch(probe func() error) error {
	for {
		c.awaitUse()
		if pause.Sleep(c.ctx, probeAfter/2) != nil {
			return nil
		}
		activity, suspect, err := c.check()
		if err != nil {
			return err
		}
		if !suspect {
			continue
		}
		err = probe()
		c.mu.Lock()
		heard := c.lastActivity.After(activity)
		c.lastActivity = time.Now()
		c.mu.Unlock()
		if err != nil && !heard {
			return err
		}
	}
}

// awaitUse waits while the connection is idle, up to idleTimeout, so that watch does not poll one that has no calls.
func (c *conn) awaitUse() {
	c.mu.Lock()
	idle := len(c.pending) == 0 && !c.retired
	left := idleTimeout - time.Since(c.lastActivity)
	c.mu.Unlock()
	if idle {
		select {
		case <-c.used:
		case <-c.ctx.Done():
		case <-time.After(left):
		}
	}
}

// check returns the time of the last activity and whether the server is due a probe, or a reason to hang up.
func (c *conn) check() (activity time.Time, suspect bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	quiet := time.Since(c.lastActivity)
	if len(c.pending) == 0 && (c.retired || quiet > idleTimeout) {
		c.end(errRetired) // under the lock, so that no call slips in
		return c.lastActivity, false, errRetired
	}
	for _, call := range c.pending {
		if time.Since(call.sentAt) > replyTimeout {
			return c.lastActivity, false, fmt.Errorf("no reply in %s", replyTimeout)
		}
	}
	return c.lastActivity, len(c.pending) > 0 && quiet > probeAfter, nil
}

func (c *conn) retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = true
	c.used.Send()
}

func (c *conn) usable() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.retired && c.ctx.Err() == nil
}
