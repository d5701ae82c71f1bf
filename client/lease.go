package client

import (
	"context"
	"time"

	"connectrpc.com/connect/v2"

	"github.com/yarnctl/yarnctl/client/internal/kinds"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/proto/yarnctl/v1/yarnctlpbconnect"
)

// RenewLease ties the application's life to the caller's: the master ends it, as killed, unless RenewLease
// is called again within the term. A new master starts the latest term afresh. A term of 0 lifts the lease,
// without waiting for a master. [Options.Lease] sets one from the submission on.
func (a *Application) RenewLease(ctx context.Context, term time.Duration) error {
	if err := a.Ambiguity(); err != nil {
		return err
	}
	if term <= 0 {
		if lifted, err := a.liftLeaseWithoutMaster(ctx); lifted || err != nil {
			return kinds.Classify(err)
		}
	}
	request := &pb.RenewLeaseRequest{TermMs: term.Milliseconds()}
	return a.callDirect(ctx, request, idempotent, func(ctx context.Context, conn *connect.Client) error {
		_, err := yarnctlpbconnect.NewMasterServiceClient(conn).RenewLease(ctx, request)
		return err
	})
}

// liftLeaseWithoutMaster removes the stored lease of an application that is waiting for a master, as in a full queue.
func (a *Application) liftLeaseWithoutMaster(ctx context.Context) (lifted bool, err error) {
	r, err := a.platform.report(ctx, a.id)
	if err != nil || r.Type != applicationType || r.State.Ended() || r.MasterAddress != "" {
		return false, err
	}
	dir, err := a.platform.dir(r)
	if err != nil {
		return false, err
	}
	return true, dir.SaveLeaseTerm(ctx, 0)
}
