package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/agents"
	"github.com/yarnctl/yarnctl/am/internal/loop"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/base/pause"
	"github.com/yarnctl/yarnctl/internal/container/tunnel"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// servingTimeout is how long a connection waits for a ready instance. It is within what a client waits for a tunnel.
	servingTimeout = 25 * time.Second
	servingPoll    = 100 * time.Millisecond
)

// tunnelHandler serves yarnctl forward and yarnctl exec. It has the target's agent open a tunnel, and copies
// between that and the client's connection.
type tunnelHandler struct {
	view   *loop.View
	hub    *agents.Hub
	access spec.Access
	turns  atomic.Uint32
}

func (s *tunnelHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target := r.FormValue("target")
	exec := r.URL.Query().Has("exec")
	feature, allowed := "forward", s.access.Forward
	if exec {
		feature = "exec"
		allowed = s.access.Exec
	}
	if allowed != nil && !*allowed {
		http.Error(w, fmt.Sprintf("this application's spec turns %s off, with access.%[1]s: false", feature), http.StatusForbidden)
		return
	}
	open := s.openPort
	if exec {
		open = s.openCommand
	}
	agent, refusal := open(r.Context(), target, r.FormValue("port"))
	if refusal != nil {
		http.Error(w, refusal.Message, refusal.Status)
		return
	}
	defer agent.Close()
	if client, err := tunnel.Accept(w); err == nil {
		tunnel.Splice(r.Context(), client, agent)
	}
}

func refuse(status int, format string, args ...any) *tunnel.RefusedError {
	return &tunnel.RefusedError{Status: status, Message: fmt.Sprintf(format, args...)}
}

func (s *tunnelHandler) openCommand(ctx context.Context, target, _ string) (net.Conn, *tunnel.RefusedError) {
	running := slices.DeleteFunc(s.named(target), func(i *pb.Instance) bool { return i.GetState() != appstate.Running })
	if len(running) == 0 {
		return nil, notRunning(target)
	}
	return s.open(ctx, running[0], "run a command in", &pb.OpenTunnel{ExecIn: running[0].GetId()})
}

func notRunning(target string) *tunnel.RefusedError {
	return refuse(http.StatusNotFound, "%q is not a running instance, nor a service that has one; yarnctl ps lists them", target)
}

func (s *tunnelHandler) openPort(ctx context.Context, target, port string) (net.Conn, *tunnel.RefusedError) {
	if strings.Trim(port, "0123456789") != "" {
		return s.openNamedPort(ctx, target, port)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return nil, refuse(http.StatusBadRequest, "the port must be from 1 to 65535")
	}
	running := slices.DeleteFunc(s.named(target), func(i *pb.Instance) bool { return i.GetState() != appstate.Running })
	if len(running) == 0 {
		return nil, notRunning(target)
	}
	return s.open(ctx, running[0], "connect to port "+port+" of", &pb.OpenTunnel{Port: int32(number)})
}

// openNamedPort takes the ready instances in turn, and passes over those that do not answer. While there is none, as
// when the only one is being replaced, it waits.
func (s *tunnelHandler) openNamedPort(ctx context.Context, target, port string) (net.Conn, *tunnel.RefusedError) {
	for start := time.Now(); ; {
		instances := s.named(target)
		if len(instances) == 0 {
			return nil, notRunning(target)
		}
		refusal := refuse(http.StatusBadGateway, "%s has no ready instance with a port %q; yarnctl ps lists them", target, port)
		serving := slices.DeleteFunc(instances, func(i *pb.Instance) bool {
			return !appstate.Ready(i) || i.GetStop() != nil || i.GetPlace().GetPorts()[port] == 0
		})
		turn := int(s.turns.Add(1) % uint32(max(len(serving), 1)))
		for _, i := range slices.Concat(serving[turn:], serving[:turn]) {
			var conn net.Conn
			conn, refusal = s.open(ctx, i, "connect to the port "+port+" of", &pb.OpenTunnel{Port: i.GetPlace().GetPorts()[port], ServedBy: i.GetId()})
			if refusal == nil {
				return conn, nil
			}
		}
		if time.Since(start) > servingTimeout || pause.Sleep(ctx, servingPoll) != nil {
			return nil, refusal
		}
	}
}

func (s *tunnelHandler) open(ctx context.Context, i *pb.Instance, purpose string, order *pb.OpenTunnel) (net.Conn, *tunnel.RefusedError) {
	agent, err := s.hub.OpenTunnel(ctx, i.GetContainer().GetId(), order)
	if errors.Is(err, agents.ErrNotConnected) {
		return nil, refuse(http.StatusBadGateway, "the agent of %s is not connected; try again in a moment", i.GetId())
	} else if err != nil {
		return nil, refuse(http.StatusBadGateway, "cannot %s %s: %v", purpose, i.GetId(), err)
	}
	return agent, nil
}

// named returns the instance of that name, or else the service's by rank, without those that have ended.
func (s *tunnelHandler) named(target string) []*pb.Instance {
	if i := s.view.Instance(target); i != nil && !appstate.Ended(i) {
		return []*pb.Instance{i}
	}
	found := slices.DeleteFunc(s.view.Since(0).GetState().GetInstances(), func(i *pb.Instance) bool { return i.GetService() != target || appstate.Ended(i) })
	slices.SortStableFunc(found, func(a, b *pb.Instance) int { return cmp.Compare(a.GetRank(), b.GetRank()) })
	return found
}
