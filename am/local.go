package am

import (
	"context"
	"fmt"
	"os"
	"syscall"

	"github.com/yarnctl/yarnctl/am/internal/backend/local"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// localPlatform runs everything on this machine. With no ResourceManager to ask, clients find the master through
// the master file, in which it writes its process id and port, and which it holds open while it lives.
type localPlatform struct{ masterFile *os.File }

func openLocal(ctx context.Context, a *attempt) (err error) {
	// An agent that held the file too would make a dead master look alive.
	syscall.CloseOnExec(appdir.MasterFileDescriptor)
	a.platform = localPlatform{masterFile: os.NewFile(appdir.MasterFileDescriptor, "master file")}
	a.number = 1
	a.own = &pb.Container{Id: a.container.ID, Node: local.Host}
	a.dir = appdir.Dir{FS: appdir.Disk(), Root: a.container.GetRoot(), ID: a.container.GetAppId()}
	a.listener, err = a.listen(ctx, a.container.Host)
	if err == nil {
		a.openLocalPage(ctx)
	}
	return err
}

func (p localPlatform) register(_ context.Context, port int) error {
	_, err := fmt.Fprintf(p.masterFile, "%d %d\n", os.Getpid(), port)
	return err
}

func (localPlatform) backend(a *attempt) (backend, error) {
	return local.New(local.NewMachine(a.dir, a.container.File), a.loop.Emit), a.shareCredentials()
}

func (localPlatform) newestAttempt(context.Context) (int, error) { return 1, nil }

func (p localPlatform) finish(context.Context, *pb.Outcome) error { return p.masterFile.Close() }

func (localPlatform) close() {}
