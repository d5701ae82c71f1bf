package am

import (
	"context"
	"errors"
	"io/fs"
	"time"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// reloadFor outlasts the restart of a DataNode, and a NameNode's safe mode.
	reloadFor   = 90 * time.Second
	reloadEvery = time.Second
)

// loadPatiently rides out trouble on HDFS where running containers are at stake. Whatever took the last master
// may have taken a DataNode too, and YARN would use up the remaining attempts within seconds.
func (a *attempt) loadPatiently(ctx context.Context) (*pb.Outcome, error) {
	for start, told := time.Now(), false; ; told = true {
		over, err := a.load(ctx)
		final := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
		if err == nil || final || a.number == 1 || time.Since(start) > reloadFor {
			return over, err
		}
		if !told {
			a.log.Warn("cannot read what the last master saved; still trying", "error", err)
		}
		select {
		case <-time.After(reloadEvery):
		case <-ctx.Done():
			return nil, err
		}
	}
}
