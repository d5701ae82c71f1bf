package agent

import (
	"context"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/yarnctl/yarnctl/internal/base/socks"
	"github.com/yarnctl/yarnctl/internal/container/tunnel"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// portTimeout is ample for a port on this very node.
const portTimeout = 3 * time.Second

// openTunnel connects a port of this node, or a command, with the master, until either hangs up or ctx ends.
func (l *link) openTunnel(ctx context.Context, master *pb.Endpoint, order *pb.OpenTunnel) {
	query := url.Values{"ticket": {order.GetTicket()}}
	serve := func(net.Conn) {} // the error in the query is the whole answer
	leave, serving := l.enterScript(order.GetServedBy())
	defer leave()
	if !serving {
		query.Set("error", "it is stopping")
	} else if order.GetExecIn() != "" {
		serve = func(remote net.Conn) { l.serveExec(ctx, remote, order) }
	} else if local, err := dialPort(ctx, strconv.Itoa(int(order.GetPort())), l.addresses()...); err != nil {
		query.Set("error", err.Error())
	} else {
		defer local.Close()
		serve = func(remote net.Conn) { tunnel.Splice(ctx, local, remote) }
	}
	// If this fails, the master tells the client that no answer came.
	if remote, err := tunnel.Dial(ctx, socks.Proxy{}, l.container.GetKey(), master.GetAddress(), tunnel.AgentPath, query); err == nil {
		defer remote.Close()
		serve(remote)
	}
}

// enterScript counts a connection that an instance is to serve, unless that is stopping. Without an instance it does nothing.
func (l *link) enterScript(instance string) (leave func(), ok bool) {
	if s := l.running(); instance != "" && s.id() == instance && s.connections.enter() {
		return s.connections.leave, true
	}
	return func() {}, instance == ""
}

// addresses returns the running script's own, if there is one, and the node's.
func (l *link) addresses() []string {
	if s := l.running(); s != nil {
		return []string{s.place.GetAddress(), l.container.Host}
	}
	return []string{l.container.Host}
}

// dialPort finds a server whether it listens on one of the addresses or on loopback alone.
func dialPort(ctx context.Context, port string, addresses ...string) (conn net.Conn, err error) {
	dialer := net.Dialer{Timeout: portTimeout}
	for _, host := range append(addresses, "localhost") {
		conn, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, port))
		if err == nil {
			break
		}
	}
	return conn, err
}
