package api

import (
	"context"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/yarnctl/yarnctl/am/internal/loop"
	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/history"
	"github.com/yarnctl/yarnctl/internal/page"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/proto/yarnctl/v1/yarnctlpbconnect"
)

// RegisterPage adds the calls about what the web page shows: samples and links.
func RegisterPage(services *connect.Server, l *loop.Loop, keeper *history.Keeper) {
	calls := pageService{loop: l, keeper: keeper}
	yarnctlpbconnect.RegisterHistoryServiceHandler(services, calls)
	yarnctlpbconnect.RegisterPageServiceHandler(services, calls)
}

type pageService struct {
	loop   *loop.Loop
	keeper *history.Keeper
}

func (p pageService) GetUsage(context.Context, *pb.GetUsageRequest) (*pb.GetUsageResponse, error) {
	return &pb.GetUsageResponse{Usage: p.keeper.Usage()}, nil
}

func (p pageService) SetLink(ctx context.Context, request *pb.SetLinkRequest) (*pb.SetLinkResponse, error) {
	if err := page.CheckLink(request.GetLink()); err != nil {
		return nil, connect.NewError(connect.CodeInvalidArgument, err.Error())
	}
	return &pb.SetLinkResponse{}, asCode(p.loop.DoDurably(ctx, func(s *supervisor.Supervisor, _ time.Time) error {
		return s.SetLink(request.GetLink())
	}))
}

func (p pageService) RemoveLink(ctx context.Context, request *pb.RemoveLinkRequest) (*pb.RemoveLinkResponse, error) {
	return &pb.RemoveLinkResponse{}, asCode(p.loop.DoDurably(ctx, func(s *supervisor.Supervisor, _ time.Time) error {
		return s.RemoveLink(request.GetRoute())
	}))
}
