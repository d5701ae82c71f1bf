package api

import (
	"context"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// longestLease keeps a term within what a Duration can hold.
const longestLease = 365 * 24 * time.Hour

// lease calls a function unless it is set again in time.
type lease struct {
	mu    sync.Mutex
	timer *time.Timer
}

func (l *lease) set(term time.Duration, expire func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
	}
	if term > 0 {
		l.timer = time.AfterFunc(term, expire)
	}
}

func (m *master) RenewLease(_ context.Context, request *pb.RenewLeaseRequest) (*pb.RenewLeaseResponse, error) {
	term := time.Duration(min(request.GetTermMs(), longestLease.Milliseconds())) * time.Millisecond
	m.lease.set(term, func() {
		ctx, cancel := context.WithTimeout(context.Background(), longestWait)
		defer cancel()
		// It fails only if the application is ending anyway.
		_ = m.loop.Do(ctx, func(s *supervisor.Supervisor, now time.Time) error {
			return s.Shutdown(now, pb.FinalStatus_FINAL_STATUS_KILLED,
				"Stopped because the program that started it has not been heard from for "+appstate.Span(term)+".")
		})
	})
	return &pb.RenewLeaseResponse{}, nil
}
