package api

import (
	"context"
	"errors"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/yarnctl/yarnctl/am/internal/agents"
	"github.com/yarnctl/yarnctl/am/internal/kv"
	"github.com/yarnctl/yarnctl/am/internal/loop"
	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/app/history"
	"github.com/yarnctl/yarnctl/internal/app/revision"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// longestWait bounds a call that waits for something to happen.
const longestWait = time.Minute

// master answers the calls about the application and its page.
type master struct {
	loop   *loop.Loop
	hub    *agents.Hub
	keeper *history.Keeper
	lease  *lease
	// loadUpdate reads the manifest of an update.
	loadUpdate func(ctx context.Context, id string) (*revision.Revision, error)
}

// boundedWait turns the wait that a client asks for into one from 0 to longestWait.
func boundedWait(millis int64) time.Duration {
	return time.Duration(min(max(millis, 0), longestWait.Milliseconds())) * time.Millisecond
}

func (m *master) GetState(ctx context.Context, request *pb.GetStateRequest) (*pb.GetStateResponse, error) {
	if err := m.loop.AwaitRevision(ctx, 0); err != nil {
		return nil, asCode(err)
	}
	waiting, cancel := context.WithTimeout(ctx, boundedWait(request.GetWaitMs()))
	defer cancel()
	_ = m.loop.AwaitRevision(waiting, request.GetAfterRevision()) // no change is an answer too
	response := m.loop.Shown(request.GetAfterRevision())
	response.Warnings = append(response.Warnings, m.hub.Warnings()...)
	return response, nil
}

func (m *master) Scale(ctx context.Context, request *pb.ScaleRequest) (*pb.ScaleResponse, error) {
	if request.Count == nil {
		return nil, connect.NewError(connect.CodeInvalidArgument, "give a count")
	}
	response := &pb.ScaleResponse{}
	return response, asCode(m.loop.DoDurably(ctx, func(s *supervisor.Supervisor, now time.Time) (err error) {
		scale := s.Scale
		if request.GetLive() {
			scale = s.ScaleLive
		}
		response.Instances, err = scale(now, request.GetService(), int(request.GetCount()), request.GetVictims())
		return err
	}))
}

func (m *master) AddInstance(ctx context.Context, request *pb.AddInstanceRequest) (*pb.AddInstanceResponse, error) {
	response := &pb.AddInstanceResponse{}
	return response, asCode(m.loop.DoDurably(ctx, func(s *supervisor.Supervisor, now time.Time) (err error) {
		response.Instance, err = s.Add(now, request.GetService(), request.GetEnv())
		return err
	}))
}

func (m *master) KillInstance(ctx context.Context, request *pb.KillInstanceRequest) (*pb.KillInstanceResponse, error) {
	return &pb.KillInstanceResponse{}, asCode(m.loop.DoDurably(ctx, func(s *supervisor.Supervisor, now time.Time) error {
		return s.Kill(now, request.GetInstance())
	}))
}

func (m *master) Update(ctx context.Context, request *pb.UpdateRequest) (*pb.UpdateResponse, error) {
	pace := supervisor.Pace{Parallel: int(request.GetParallel()), Settle: time.Duration(request.GetSettleMs()) * time.Millisecond}
	begin := func(s *supervisor.Supervisor, now time.Time) error {
		return s.Restart(now, request.GetId(), request.GetRestart(), pace)
	}
	if request.GetRestart() == "" {
		to, err := m.loadUpdate(ctx, request.GetId())
		if err != nil {
			return nil, connect.NewError(connect.CodeAborted, "nothing was changed, because the master cannot read the update: "+err.Error())
		}
		begin = func(s *supervisor.Supervisor, now time.Time) error { return s.Update(now, to, request.GetBase(), pace) }
	}
	return &pb.UpdateResponse{}, asCode(m.loop.DoDurably(ctx, begin))
}

func (m *master) GetTries(ctx context.Context, request *pb.GetTriesRequest) (*pb.GetTriesResponse, error) {
	const mostBytes = 4 << 20
	err := m.loop.Do(ctx, func(s *supervisor.Supervisor, _ time.Time) error {
		s.FlushTasks()
		return nil
	})
	if err != nil && !errors.Is(err, loop.ErrStopped) {
		return nil, asCode(err)
	}
	state := m.loop.Since(0).GetState()
	response := &pb.GetTriesResponse{}
	for _, chunk := range state.GetTries() {
		if chunk.GetOffset() > request.GetOffset()+mostBytes {
			response.More = true
			return response, nil
		}
		if chunk.GetOffset()+int64(len(chunk.GetData())) > request.GetOffset() {
			response.Log = append(response.Log, chunk)
		}
	}
	response.State = &pb.State{Application: state.GetApplication(), Services: state.GetServices(), Instances: state.GetInstances()}
	return response, nil
}

func (m *master) SetProgress(ctx context.Context, request *pb.SetProgressRequest) (*pb.SetProgressResponse, error) {
	return &pb.SetProgressResponse{}, asCode(m.loop.Do(ctx, func(s *supervisor.Supervisor, _ time.Time) error {
		return s.SetProgress(request.GetProgress())
	}))
}

// Shutdown works even while nothing can be saved: a user must always be able to end an application.
func (m *master) Shutdown(ctx context.Context, request *pb.ShutdownRequest) (*pb.ShutdownResponse, error) {
	err := m.loop.Do(ctx, func(s *supervisor.Supervisor, now time.Time) error {
		return s.Shutdown(now, request.GetStatus(), request.GetMessage())
	})
	if errors.Is(err, loop.ErrStopped) {
		err = nil
	}
	return &pb.ShutdownResponse{}, asCode(err)
}

func (m *master) ReadLog(ctx context.Context, request *pb.ReadLogRequest) (*pb.ReadLogResponse, error) {
	instance := m.loop.Instance(request.GetInstance())
	if instance == nil || request.GetOffset() < 0 {
		return nil, connect.Errorf(connect.CodeNotFound, "there is no instance %q with a log at that offset", request.GetInstance())
	}
	request.WaitMs = boundedWait(request.GetWaitMs()).Milliseconds()
	if response := m.hub.ReadLog(ctx, instance.GetContainer().GetId(), request); response != nil {
		return response, nil
	}
	return nil, connect.Errorf(connect.CodeNotFound, "the agent of %s is not connected", instance.GetId())
}

// asCode gives an error the code by which clients tell its kind.
func asCode(err error) error {
	code := connect.CodeUnavailable
	_, unsaved := errors.AsType[*loop.UnsavedError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, supervisor.ErrNotFound), errors.Is(err, kv.ErrNoKey):
		code = connect.CodeNotFound
	case errors.Is(err, supervisor.ErrInvalid), errors.Is(err, kv.ErrInvalid):
		code = connect.CodeInvalidArgument
	case errors.Is(err, kv.ErrLimit):
		code = connect.CodeResourceExhausted
	case errors.Is(err, kv.ErrBehind):
		code = connect.CodeOutOfRange
	case errors.Is(err, supervisor.ErrEnding), errors.Is(err, loop.ErrStopped):
		code = connect.CodeFailedPrecondition
	case unsaved, errors.Is(err, kv.ErrUnsaved):
		code = connect.CodeAborted
	}
	return connect.NewError(code, err.Error())
}
