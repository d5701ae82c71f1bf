package appkey

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	// headersTimeout also bounds the TLS handshake, so that strangers cannot hold connections open.
	headersTimeout = 30 * time.Second
	// drainTimeout lets the last replies out. It is short because the end of a master or a driver waits for it.
	drainTimeout = 200 * time.Millisecond
)

// Serve runs a server until ctx ends, on a listener of TLS connections that are configured by [TLS]. Its calls end with ctx too.
func Serve(ctx context.Context, server *http.Server, listener net.Listener, log *slog.Logger) error {
	server.ReadHeaderTimeout = headersTimeout
	server.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelDebug)
	server.BaseContext = func(net.Listener) context.Context { return ctx }
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err := <-served:
		if ctx.Err() == nil {
			return errors.Join(err, server.Close())
		}
		served <- err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	_ = server.Shutdown(draining) // whoever is still connected is cut off next
	_ = server.Close()
	<-served
	return nil
}
