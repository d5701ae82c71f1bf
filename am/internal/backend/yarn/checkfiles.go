package yarn

import (
	"cmp"
	"context"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/container/launch"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// checkTimeout bounds the check of one file. It is twice the time that silent DataNodes can take.
	checkTimeout = 30 * time.Second
	// After an outage is found, further files are checked for up to lookFurtherFor, in case one is broken for good.
	lookFurtherFor = 3 * time.Second
)

func (b *Backend) checkFiles(ctx context.Context, manifest *pb.Manifest, service string) {
	checked := supervisor.FilesChecked{Service: service}
	began := time.Now()
	for _, file := range launch.Files(manifest, service) {
		problem, outage := b.checkFile(ctx, file)
		if problem != nil {
			checked = supervisor.FilesChecked{Service: service, Problem: problem}
			break
		}
		checked.Outage = cmp.Or(checked.Outage, outage)
		if checked.Outage != "" && time.Since(began) > lookFurtherFor {
			break
		}
	}
	b.Emit(checked)
}

func (b *Backend) checkFile(ctx context.Context, file *pb.File) (problem *pb.FileProblem, outage string) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	_, problem, err := launch.Inspect(ctx, b.Cluster, file)
	outage = launch.Outage(file, err)
	if err != nil && outage == "" {
		b.Log.Warn("cannot check a file", "file", launch.Location(file).String(), "error", err)
	}
	return problem, outage
}
