package client

import (
	"context"
	"errors"
	"net"

	"connectrpc.com/connect/v2"

	"github.com/yarnctl/yarnctl/internal/appkey"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// direct is like call, but first tries the master that answered last, without asking YARN. That makes it fit
// for calls that come by the thousand.
func (a *Application) direct(ctx context.Context, repeatable bool, call func(context.Context, *connect.Client) error) error {
	attempt := func(ctx context.Context) error {
		conn := a.connection()
		if conn == nil {
			return connect.NewError(connect.CodeUnavailable, "the connection was closed").WithCause(net.ErrClosed)
		}
		return call(ctx, conn.Client)
	}
	if a.endpoint().Address != "" {
		err := attempt(ctx)
		if err == nil || ctx.Err() != nil || !masterLost(err) || (!repeatable && !neverSent(err)) {
			return fromMaster(a.id, err)
		}
	}
	return a.call(ctx, repeatable, func(ctx context.Context, _ masterAPI) error {
		err := attempt(ctx)
		if ctx.Err() == nil && masterLost(err) {
			return connect.NewError(connect.CodeUnavailable, err.Error())
		}
		return err
	})
}

// masterLost reports whether a call failed for want of a master, rather than by its refusal.
func masterLost(err error) bool {
	refusal, ok := errors.AsType[*connect.Error](err)
	return ok && (!refusal.IsRemote() || refusal.Code() == connect.CodeUnavailable)
}

func neverSent(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return (ok && failure.Op == "dial") || errors.Is(err, appkey.ErrStranger)
}

// Endpoint is what a program in another language needs to call a master itself, by mutual TLS.
type Endpoint struct {
	// Address is the master's host:port. It changes when the master is replaced.
	Address string `json:"address"`
	// Certificate and PrivateKey are in PEM. Both sides present this certificate and accept no other. Whoever
	// holds the key controls the application.
	Certificate string `json:"certificate"`
	PrivateKey  string `json:"private_key"`
}

func (e Endpoint) key() *pb.Key {
	return &pb.Key{Certificate: []byte(e.Certificate), PrivateKey: []byte(e.PrivateKey)}
}

// Endpoint waits, for a bounded time, until the application has a master that answers.
func (a *Application) Endpoint(ctx context.Context) (Endpoint, error) {
	var endpoint Endpoint
	err := a.call(ctx, true, func(context.Context, masterAPI) error {
		endpoint = a.endpoint()
		return nil
	})
	return endpoint, err
}

func (a *Application) endpoint() Endpoint {
	a.mu.Lock()
	defer a.mu.Unlock()
	return Endpoint{Address: a.address, Certificate: string(a.key.GetCertificate()), PrivateKey: string(a.key.GetPrivateKey())}
}
