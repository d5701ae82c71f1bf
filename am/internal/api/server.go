// Package api is the application master's one port: the calls that clients make and the streams that agents
// hold, both behind mutual TLS.
package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/yarnctl/yarnctl/am/internal/kv"
	"github.com/yarnctl/yarnctl/am/internal/loop"
	"github.com/yarnctl/yarnctl/internal/appkey"
	"github.com/yarnctl/yarnctl/internal/history"
	"github.com/yarnctl/yarnctl/internal/page"
	"github.com/yarnctl/yarnctl/internal/tunnel"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/proto/yarnctl/v1/yarnctlpbconnect"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// headersWithin also bounds the TLS handshake, so that strangers cannot hold connections open.
	headersWithin = 30 * time.Second
	// drainWithin lets the last replies and dismissals out before the master exits.
	drainWithin = 200 * time.Millisecond
	// maxStreams is far above the default because following logs holds a call open for each instance.
	maxStreams = 10_000
)

// Config is the master that the port speaks for.
type Config struct {
	Key    *pb.Key
	Access spec.Access
	Loop   *loop.Loop
	Hub    *Hub
	Store  *kv.Store
	Keeper *history.Keeper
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
	calls := &master{loop: c.Loop, hub: c.Hub, keeper: c.Keeper}
	defer calls.lease.set(0, nil)
	services := connect.NewServer()
	yarnctlpbconnect.RegisterMasterServiceHandler(services, calls)
	yarnctlpbconnect.RegisterHistoryServiceHandler(services, calls)
	yarnctlpbconnect.RegisterPageServiceHandler(services, calls)
	yarnctlpbconnect.RegisterStoreServiceHandler(services, storeService{c.Store})
	yarnctlpbconnect.RegisterAgentServiceHandler(services, c.Hub)
	c.Register(services)
	mux := http.NewServeMux()
	connecthttp.Mount(mux, services, appkey.Options()...)
	mux.Handle(page.LinkPrefix+"/", c.Links)
	tunnels := &switchboard{view: c.Loop.View, hub: c.Hub, access: c.Access}
	mux.HandleFunc("POST "+tunnel.ClientPath, tunnels.connect)
	mux.HandleFunc("POST "+tunnel.AgentPath, tunnels.answer)

	server := &http.Server{
		Handler: takeTurns(mux), TLSConfig: config, HTTP2: appkey.Keepalive(), ReadHeaderTimeout: headersWithin,
		ErrorLog:    slog.NewLogLogger(c.Log.Handler(), slog.LevelDebug),
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	server.HTTP2.MaxConcurrentStreams = maxStreams
	served := make(chan error, 1)
	go func() { served <- server.ServeTLS(listener, "", "") }()
	select {
	case err := <-served:
		return fmt.Errorf("serving the master's API: %w", errors.Join(err, server.Close()))
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainWithin)
	defer cancel()
	_ = server.Shutdown(draining) // whoever is still connected is cut off next
	_ = server.Close()
	<-served
	return nil
}
