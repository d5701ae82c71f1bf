// Package skeindriver takes the place of Skein's Java driver: it serves Skein's Driver service over package
// client, and puts itself where Skein's Python client looks for one.
package skeindriver

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/app/appkey"
	skeinpb "github.com/yarnctl/yarnctl/proto/skein"
	"github.com/yarnctl/yarnctl/proto/skein/skeinpbconnect"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

type driver struct {
	client *client.Client
	// key is the user's. Callers must hold it, and it becomes the key of every application whose spec names none.
	key    *pb.Key
	log    *slog.Logger
	isFair func() bool
}

// serve answers on a loopback port, which it announces, until ctx ends.
func (d *driver) serve(ctx context.Context, announce func(*net.TCPAddr) error) error {
	config, err := checkedTLS(d.key)
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return fmt.Errorf("opening the driver's port: %w", err)
	}
	defer listener.Close()
	address, _ := listener.Addr().(*net.TCPAddr)
	d.log.Info("yarnctl is serving as Skein's driver", "address", address)
	if err := announce(address); err != nil {
		return fmt.Errorf("telling the caller the driver's port: %w", err)
	}

	services := connect.NewServer(d.assignCodes)
	mux := http.NewServeMux()
	skeinpbconnect.RegisterDriverHandler(services, d)
	connecthttp.Mount(mux, services, appkey.Options()...)
	config.NextProtos = []string{"h2", "http/1.1"}
	if err := appkey.Serve(ctx, &http.Server{Handler: mux}, tls.NewListener(listener, config), d.log); err != nil {
		return fmt.Errorf("serving Skein's client: %w", err)
	}
	return nil
}

// checkedTLS refuses a certificate that has expired. Skein's client would, but could say only that it is unable to connect.
func checkedTLS(key *pb.Key) (*tls.Config, error) {
	config, err := appkey.TLS(key)
	if err != nil {
		return nil, fmt.Errorf("%w; make new ones with: skein config gencerts --force", err)
	}
	if leaf, err := x509.ParseCertificate(config.Certificates[0].Certificate[0]); err == nil && time.Now().After(leaf.NotAfter) {
		return nil, fmt.Errorf("your Skein certificate expired on %s; make a new one with: skein config gencerts --force", leaf.NotAfter.Format(time.DateOnly))
	}
	return config, nil
}

func (*driver) Ping(context.Context, *skeinpb.Empty) (*skeinpb.Empty, error) {
	return &skeinpb.Empty{}, nil
}

// assignCodes gives each error the code from which Skein's client picks its exception: ValueError for an invalid
// argument, and else DriverError. It never says "unavailable", which would be taken for a dead driver.
func (d *driver) assignCodes(next connect.ServerFunc) connect.ServerFunc {
	return func(ctx context.Context, call connect.Spec, stream connect.ServerStream) error {
		err := next(ctx, call, stream)
		d.log.Debug("answered", "call", call.Procedure, "error", err)
		own, _ := err.(*connect.Error) //nolint:errorlint // one that is wrapped came from a master
		_, badSpec := errors.AsType[*spec.Error](err)
		code := connect.CodeInternal
		switch {
		case err == nil, own != nil:
			return err
		case badSpec, errors.Is(err, client.ErrNotFound), errors.Is(err, client.ErrInvalid), errors.Is(err, client.ErrEnded):
			code = connect.CodeInvalidArgument
		case errors.Is(err, client.ErrDenied):
			code = connect.CodeUnauthenticated
		}
		return connect.NewError(code, err.Error())
	}
}

func invalid(format string, args ...any) error {
	return connect.Errorf(connect.CodeInvalidArgument, format, args...)
}
