// Package api serves the application master's clients. It owns the master's one port, behind mutual TLS, and so also
// routes the calls of agents and of Skein's client to the packages that serve them.
package api

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/yarnctl/yarnctl/am/internal/agents"
	"github.com/yarnctl/yarnctl/am/internal/kv"
	"github.com/yarnctl/yarnctl/am/internal/loop"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/appkey"
	"github.com/yarnctl/yarnctl/internal/app/history"
	"github.com/yarnctl/yarnctl/internal/app/page"
	"github.com/yarnctl/yarnctl/internal/app/revision"
	"github.com/yarnctl/yarnctl/internal/base/wake"
	"github.com/yarnctl/yarnctl/internal/container/agentlink"
	"github.com/yarnctl/yarnctl/internal/container/tunnel"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/proto/yarnctl/v1/yarnctlpbconnect"
	"github.com/yarnctl/yarnctl/spec"
)

// maxStreams is far above the default because following logs holds a call open for each instance.
const maxStreams = 10_000

// Config holds the parts of the master that the API serves.
type Config struct {
	Key    *pb.Key
	Dir    appdir.Dir
	Access spec.Access
	Loop   *loop.Loop
	Hub    *agents.Hub
	Store  *kv.Store
	Keeper *history.Keeper
	// LoadUpdate reads the manifest of an update.
	LoadUpdate func(ctx context.Context, id string) (*revision.Revision, error)
	// Links serves the linked pages for yarnctl ui, whose machine need not reach them.
	Links http.Handler
	// Register adds further services.
	Register func(*connect.Server)
	Log      *slog.Logger
}

// Serve answers on the listener until ctx ends.
func Serve(ctx context.Context, listener net.Listener, c Config) error {
	config, err := appkey.TLS(c.Key)
	if err != nil {
		return err
	}
	calls := &master{loop: c.Loop, hub: c.Hub, keeper: c.Keeper, loadUpdate: c.LoadUpdate, lease: &lease{dir: c.Dir, loop: c.Loop, log: c.Log, renewed: wake.New()}}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tasks.Go(func() { calls.lease.run(ctx) })

	services := connect.NewServer()
	yarnctlpbconnect.RegisterMasterServiceHandler(services, calls)
	yarnctlpbconnect.RegisterHistoryServiceHandler(services, calls)
	yarnctlpbconnect.RegisterPageServiceHandler(services, calls)
	yarnctlpbconnect.RegisterStoreServiceHandler(services, storeService{c.Store})
	c.Register(services)
	mux := http.NewServeMux()
	connecthttp.Mount(mux, services, appkey.Options()...)
	mux.Handle(page.LinkPrefix+"/", c.Links)
	mux.Handle("POST "+tunnel.ClientPath, &tunnelHandler{view: c.Loop.View, hub: c.Hub, access: c.Access})
	mux.HandleFunc("POST "+tunnel.AgentPath, c.Hub.AcceptTunnel)

	server := &http.Server{Handler: throttle(mux), HTTP2: appkey.Keepalive()}
	server.HTTP2.MaxConcurrentStreams = maxStreams
	clients := agentlink.Listen(ctx, listener, config, func(conn *agentlink.Conn) { c.Hub.Attach(ctx, conn) })
	tasks.Go(clients.Wait)
	if err := appkey.Serve(ctx, server, clients, c.Log); err != nil {
		return fmt.Errorf("serving the master's API: %w", err)
	}
	return nil
}
