package client

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/yarnctl/yarnctl/client/internal/kinds"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/container/tunnel"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Dial connects to a TCP port of an instance, through the master, so this machine needs no route to that port.
// The target is an instance, or a service, which stands for its running instance of the lowest rank. The server
// may listen on its node's address or on loopback. Once Dial returns, ctx no longer matters; the connection
// breaks if the master is lost.
func (a *Application) Dial(ctx context.Context, target string, port int) (net.Conn, error) {
	return a.openTunnel(ctx, url.Values{"target": {target}, "port": {strconv.Itoa(port)}}, nil)
}

// DialNamed is [Application.Dial] for a port that has a name under the service's ports. Connections to a service are spread
// over its ready instances, and wait a while if it has none. An instance that is told to stop gets no more, and a few
// seconds to finish those that it has.
func (a *Application) DialNamed(ctx context.Context, target, port string) (net.Conn, error) {
	return a.openTunnel(ctx, url.Values{"target": {target}, "port": {port}}, nil)
}

// openTunnel connects to an agent through the master. start is the command that the tunnel is for, if any.
func (a *Application) openTunnel(ctx context.Context, query url.Values, start *pb.ExecStart) (net.Conn, error) {
	var conn net.Conn
	err := a.callDirect(ctx, start, idempotent, func(ctx context.Context, _ *connect.Client) (err error) {
		master := a.endpoint()
		conn, err = tunnel.Dial(ctx, a.proxy(), master.key(), master.Address, tunnel.ClientPath, query)
		if refused, ok := errors.AsType[*tunnel.RefusedError](err); ok {
			kind := map[int]error{http.StatusBadRequest: ErrInvalid, http.StatusNotFound: ErrNotFound, http.StatusForbidden: ErrDenied}[refused.Status]
			return errkind.Mark(cmp.Or(kind, ErrUnreachable), refused)
		} else if err != nil && ctx.Err() == nil {
			return connect.NewError(connect.CodeUnavailable, err.Error())
		}
		return err
	})
	return conn, err
}

// Forward passes each connection that the listener accepts on to a port of the target, as by [Application.Dial].
// It admits only processes of the same Unix user on this machine, which includes that user's ssh tunnels.
// It tells [Options.Notify] of connections that fail, and of those that it refuses. It closes the listener and
// returns when ctx ends, or with [ErrEnded] when the application does, or with [ErrDenied] at the first connection
// if the spec forbids it.
func (a *Application) Forward(ctx context.Context, listener net.Listener, target string, port int) error {
	return a.ForwardNamed(ctx, listener, target, strconv.Itoa(port), ForwardOptions{})
}

// ForwardShared is [Application.Forward] for everyone who can reach the listener.
func (a *Application) ForwardShared(ctx context.Context, listener net.Listener, target string, port int) error {
	return a.ForwardNamed(ctx, listener, target, strconv.Itoa(port), ForwardOptions{Shared: true})
}

// ForwardOptions adjusts [Application.ForwardNamed].
type ForwardOptions struct {
	// Shared admits everyone who can reach the listener.
	Shared bool
}

// ForwardNamed is [Application.Forward] as by [Application.DialNamed]. A port that is all digits is a number.
func (a *Application) ForwardNamed(ctx context.Context, listener net.Listener, target, port string, options ForwardOptions) error {
	refusals := refusalLog{reportedAt: map[string]time.Time{}}
	return a.forward(ctx, listener, target, port, func(ctx context.Context, conn net.Conn) bool {
		if options.Shared {
			return true
		}
		err := tunnel.CheckSameUser(ctx, conn)
		if err != nil && ctx.Err() == nil && refusals.shouldReport(err, time.Now()) {
			a.client.notify("refused a connection to %s: %v; the port is for your Unix user alone, unless you forward it with --shared", listener.Addr(), err)
		}
		return err == nil
	})
}

func (a *Application) forward(ctx context.Context, listener net.Listener, target, port string, admit func(context.Context, net.Conn) bool) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	tasks.Go(func() {
		defer listener.Close()
		for _, err := range a.watch(ctx) {
			if err != nil {
				cancel(kinds.Classify(err))
			}
		}
		cancel(errkind.Mark(ErrEnded, errors.New(a.id+" has ended")))
	})
	for {
		local, err := listener.Accept()
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		tasks.Go(func() {
			defer local.Close()
			if !admit(ctx, local) {
				return
			}
			if remote, err := a.DialNamed(ctx, target, port); err == nil {
				tunnel.Splice(ctx, local, remote)
			} else if errors.Is(err, ErrDenied) {
				cancel(err)
			} else if ctx.Err() == nil {
				a.client.notify("%v", err)
			}
		})
	}
}
