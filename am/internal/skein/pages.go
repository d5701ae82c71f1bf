package skein

import (
	"context"
	"strings"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/page"
	skeinpb "github.com/yarnctl/yarnctl/proto/skein"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

func (m *appMaster) UiInfo(context.Context, *skeinpb.Empty) (*skeinpb.UiInfoResponse, error) { //nolint:revive // Skein's name
	if len(m.Pages) == 0 {
		return nil, connect.NewError(connect.CodeUnimplemented, "this application's page has no address of its own; open it with yarnctl ui")
	}
	return &skeinpb.UiInfoResponse{UiAddress: m.Pages, ProxyPrefix: page.LinkPrefix}, nil
}

func (m *appMaster) AddProxy(ctx context.Context, request *skeinpb.Proxy) (*skeinpb.Empty, error) {
	link := &pb.Link{Route: request.GetRoute(), Target: request.GetTarget(), Name: request.GetLinkName()}
	if strings.Contains(link.GetRoute(), "/") {
		return nil, invalid("a page's route cannot hold a /, as %q does", link.GetRoute())
	}
	if err := page.CheckLink(link); err != nil {
		return nil, invalid("cannot add the page %.100q: %v", link.GetRoute(), err)
	}
	if err := m.started(ctx); err != nil {
		return nil, err
	}
	m.deciding.Lock()
	defer m.deciding.Unlock()
	for _, other := range m.Loop.Links() {
		// Skein's pages end with their master, so a script that runs again expects its routes to be free.
		if m.Attempt > 1 && other.GetRoute() == link.GetRoute() && !m.added[link.GetRoute()] {
			continue
		}
		if other.GetRoute() == link.GetRoute() || (link.GetName() != "" && other.GetName() == link.GetName()) {
			return nil, connect.Errorf(connect.CodeAlreadyExists, "the page %q has that route or link name already; remove it first", other.GetRoute())
		}
	}
	if err := m.Loop.DoDurably(ctx, func(s *supervisor.Supervisor, _ time.Time) error { return s.SetLink(link) }); err != nil {
		return nil, asCode(err)
	}
	m.added[link.GetRoute()] = true
	return &skeinpb.Empty{}, nil
}

func (m *appMaster) RemoveProxy(ctx context.Context, request *skeinpb.RemoveProxyRequest) (*skeinpb.Empty, error) {
	return &skeinpb.Empty{}, asCode(m.Loop.DoDurably(ctx, func(s *supervisor.Supervisor, _ time.Time) error { return s.RemoveLink(request.GetRoute()) }))
}

func (m *appMaster) GetProxies(ctx context.Context, _ *skeinpb.Empty) (*skeinpb.GetProxiesResponse, error) {
	if err := m.started(ctx); err != nil {
		return nil, err
	}
	return &skeinpb.GetProxiesResponse{Proxy: convert(m.Loop.Links(), func(link *pb.Link) *skeinpb.Proxy {
		return &skeinpb.Proxy{Route: link.GetRoute(), Target: link.GetTarget(), LinkName: link.GetName()}
	})}, nil
}
