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
	"github.com/yarnctl/yarnctl/internal/tunnel"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/proto/yarnctl/v1/yarnctlpbconnect"
)

const (
	// headersWithin also bounds the TLS handshake, so that strangers cannot hold connections open.
	headersWithin = 30 * time.Second
	// drainWithin lets the last replies and dismissals out before the master exits.
	drainWithin = 200 * time.Millisecond
	// maxStreams is far above the default because following logs holds a call open for each instance.
	maxStreams = 10_000
)

// Serve answers on the listener until ctx ends. Further services are added by register.
func Serve(ctx context.Context, listener net.Listener, key *pb.Key, l *loop.Loop, hub *Hub, store *kv.Store, log *slog.Logger,
	register func(*connect.Server, *http.ServeMux),
) error {
	config, err := appkey.TLS(key)
	if err != nil {
		return err
	}
	services := connect.NewServer()
	calls := &master{loop: l, hub: hub}
	defer calls.lease.set(0, nil)
	yarnctlpbconnect.RegisterMasterServiceHandler(services, calls)
	keys := newStoreService(store)
	yarnctlpbconnect.RegisterStoreServiceHandler(services, keys)
	yarnctlpbconnect.RegisterAgentServiceHandler(services, hub)
	mux := http.NewServeMux()
	register(services, mux)
	connecthttp.Mount(mux, services, appkey.Options()...)
	tunnels := &switchboard{view: l.View, hub: hub}
	mux.HandleFunc("POST "+tunnel.ClientPath, tunnels.connect)
	mux.HandleFunc("POST "+tunnel.AgentPath, tunnels.answer)

	server := &http.Server{
		Handler: keys.admit(mux), TLSConfig: config, HTTP2: appkey.Keepalive(), ReadHeaderTimeout: headersWithin,
		ErrorLog:    slog.NewLogLogger(log.Handler(), slog.LevelDebug),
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
