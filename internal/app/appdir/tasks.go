package appdir

import (
	"context"
	"errors"
	"io/fs"
	"path"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

func (d Dir) params() string { return path.Join(d.History(), "params") }
func (d Dir) tries() string  { return path.Join(d.History(), "tries") }

func (d Dir) writeParams(ctx context.Context, params *pb.Parameters) error {
	if len(params.GetServices()) == 0 {
		return nil
	}
	params.Version = tasksVersion
	return d.publishMessage(ctx, d.params(), params)
}

// ReadParams fails with [fs.ErrNotExist] if no service has its tasks from a file.
func (d Dir) ReadParams(ctx context.Context) (*pb.Parameters, error) {
	params := &pb.Parameters{}
	if err := d.read(ctx, d.params(), params); err != nil {
		return nil, err
	}
	return params, checkVersion(d.params(), params.GetVersion(), tasksVersion)
}

// SaveTries saves an ended application's log of tries, unless it is empty or someone else has saved it.
func (d Dir) SaveTries(ctx context.Context, log []*pb.Chunk) error {
	if len(log) == 0 {
		return nil
	}
	if err := d.publishMessage(ctx, d.tries(), &pb.Tries{Version: tasksVersion, Log: log}); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// ReadTries fails with [fs.ErrNotExist] until the application has ended, and if no task was tried.
func (d Dir) ReadTries(ctx context.Context) ([]*pb.Chunk, error) {
	tries := &pb.Tries{}
	if err := d.read(ctx, d.tries(), tries); err != nil {
		return nil, err
	}
	return tries.GetLog(), checkVersion(d.tries(), tries.GetVersion(), tasksVersion)
}
