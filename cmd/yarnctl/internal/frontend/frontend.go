// Package frontend holds the steps on top of package client that the command line and Python's bridge share, so
// that both behave alike.
package frontend

import (
	"context"
	"errors"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/base/pause"
	"github.com/yarnctl/yarnctl/spec"
)

// LoadSpec reads a spec's file. A file that cannot be read is the user's mistake, and so a [client.ErrInvalid].
func LoadSpec(path string, sets []string) (*spec.Spec, error) {
	loaded, err := spec.Load(path, sets...)
	if _, bad := errors.AsType[*spec.Error](err); err != nil && !bad {
		err = errkind.Mark(client.ErrInvalid, err)
	}
	return loaded, err
}

// ParseGenerated reads a spec that a program wrote. Its problems have no positions, since the user never saw the text.
func ParseGenerated(text []byte, sets []string) (*spec.Spec, error) {
	parsed, err := spec.Parse(text, spec.ParseOptions{Dir: ".", Set: sets})
	return parsed, spec.WithoutLines(err)
}

// WaitingReason returns a line to append to the message of a timeout, or nothing.
func WaitingReason(ctx context.Context, app *client.Application) string {
	const timeout = 2 * time.Second // short, since the caller's time is up already
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if status, err := app.Status(ctx); err == nil && status.WaitingReason != "" {
		return "\n  " + status.WaitingReason
	}
	return ""
}

// Listen opens localPort on loopback to forward to a port of the target, unless that can never be reached.
func Listen(ctx context.Context, app *client.Application, target, port string, localPort int) (net.Listener, error) {
	isName, err := checkTarget(target, port)
	if err != nil {
		return nil, err
	}
	if _, err := app.Endpoint(ctx); err != nil {
		return nil, err
	}
	instances, err := app.Instances(ctx)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(instances, func(i client.Instance) bool { return i.EndedAt.IsZero() && (i.ID == target || i.Service == target) })
	if at < 0 {
		return nil, errkind.Errorf(client.ErrInvalid, "%q is not an active instance of %s, nor a service that has one; yarnctl ps lists them", target, app.ID())
	}
	if known := instances[at].Ports; isName && instances[at].Address != "" && known[port] == 0 {
		return nil, errkind.Errorf(client.ErrInvalid, "%s has no port named %q; yarnctl ps lists its ports, and a number works for any", target, port)
	}
	return ListenOnLoopback(ctx, localPort)
}

// checkTarget refuses what is not of the form SERVICE:PORT, and reports whether the port is a name.
func checkTarget(target, port string) (isName bool, err error) {
	number, err := strconv.Atoi(port)
	isName = errors.Is(err, strconv.ErrSyntax)
	if target == "" || port == "" || (!isName && (number < 1 || number > math.MaxUint16)) {
		return false, errkind.Errorf(client.ErrInvalid, "%q must be a service or an instance, and a port's name or a number from 1 to 65535, as in api:http or worker_0:8080",
			strings.TrimSuffix(target+":"+port, ":"))
	}
	return isName, nil
}

// ListenOnLoopback listens on a port of 127.0.0.1, or on any free one for 0.
func ListenOnLoopback(ctx context.Context, port int) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, errkind.Errorf(client.ErrInvalid, "%w; choose another port, or none for any that is free", err)
	}
	return listener, nil
}

// KeepLease renews an application's lease until ctx ends, or with [client.ErrEnded] until the application does.
func KeepLease(ctx context.Context, app *client.Application, term time.Duration) error {
	const renewalsPerTerm = 10 // so that several may fail before it runs out
	for ctx.Err() == nil {
		if err := app.RenewLease(ctx, term); errors.Is(err, client.ErrEnded) {
			return err
		}
		_ = pause.Sleep(ctx, term/renewalsPerTerm) // the loop sees the end of ctx
	}
	return nil
}
