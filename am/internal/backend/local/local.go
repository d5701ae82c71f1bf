// Package local is the back end that runs containers as child processes of the master. It serves local runs,
// and the master's own script under YARN. It enforces no limit on memory or cores.
package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/base/wake"
	"github.com/yarnctl/yarnctl/internal/container/bootstrap"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// exitTimeout is how long a dismissed agent has to clean up and exit before its process group is killed.
const exitTimeout = 4 * time.Second

// Site provides containers and what is in them.
type Site interface {
	// Allocate names a new container.
	Allocate() *pb.Container
	// Prepare makes a container's folder ready, and returns it with the variables to add for the agent.
	Prepare(ctx context.Context, files []*pb.File, container string) (dir string, env []string, err error)
	// Check says why a service's files cannot be had, if they cannot.
	Check(ctx context.Context, files []*pb.File) *pb.FileProblem
	// Clean removes what Prepare made.
	Clean(ctx context.Context, container string)
}

// Backend runs agents on this machine.
type Backend struct {
	site    Site
	emit    func(supervisor.Event)
	actions *wake.Queue[supervisor.Action]

	mu       sync.Mutex
	releases map[string]context.CancelFunc // by container
}

// New returns a back end that reports to emit.
func New(site Site, emit func(supervisor.Event)) *Backend {
	return &Backend{site: site, emit: emit, actions: wake.NewQueue[supervisor.Action](), releases: map[string]context.CancelFunc{}}
}

// Perform queues an action.
func (b *Backend) Perform(action supervisor.Action) { b.actions.Add(action) }

// Run carries out actions until ctx ends, and returns when no agent is left.
func (b *Backend) Run(ctx context.Context) error {
	var agents sync.WaitGroup
	defer agents.Wait()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-b.actions.Ready():
		}
		for _, action := range b.actions.Take() {
			b.perform(ctx, action, &agents)
		}
	}
}

func (b *Backend) perform(ctx context.Context, action supervisor.Action, agents *sync.WaitGroup) {
	switch a := action.(type) {
	case supervisor.Ask:
		// Grant one at a time. Each grant makes the supervisor ask again, so at most one is ever granted in vain.
		if a.Count > 0 {
			b.emit(supervisor.Granted{Service: a.Service, Shape: a.Shape, Container: b.site.Allocate()})
		}
	case supervisor.Launch:
		ctx, release := context.WithCancel(ctx)
		b.mu.Lock()
		b.releases[a.Container.GetId()] = release
		b.mu.Unlock()
		agents.Go(func() {
			b.emit(b.runContainer(ctx, a))
			b.release(a.Container.GetId())
		})
	case supervisor.Release:
		b.release(a.Container)
	case supervisor.Probe:
		// A child's end is reported without asking.
		b.emit(supervisor.Probed{Container: a.Container.GetId(), Finding: supervisor.Alive})
	case supervisor.CheckFiles:
		agents.Go(func() {
			b.emit(supervisor.FilesChecked{Service: a.Service, Problem: b.site.Check(ctx, filesOf(a.Manifest, a.Service))})
		})
	}
}

func (b *Backend) release(container string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if release := b.releases[container]; release != nil {
		release()
		delete(b.releases, container)
	}
}

// runContainer runs one agent to its end, and reports that end as YARN would.
func (b *Backend) runContainer(ctx context.Context, launch supervisor.Launch) supervisor.Event {
	id := launch.Container.GetId()
	defer b.site.Clean(context.WithoutCancel(ctx), id)
	dir, env, err := b.site.Prepare(ctx, filesOf(launch.Manifest, launch.Service), id)
	if err != nil {
		return supervisor.Completed{Container: id, Status: verdict.StatusNotLocalized, Diagnostics: err.Error()}
	}
	self, err := os.Executable()
	if err != nil {
		return supervisor.LaunchFailed{Container: id, Reason: err.Error()}
	}
	var stderr head
	agent := exec.CommandContext(ctx, self, bootstrap.RoleAgent)
	agent.Dir = dir
	agent.Env = append(os.Environ(), env...)
	agent.Stderr = &stderr
	agent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	agent.Cancel = func() error { return syscall.Kill(-agent.Process.Pid, syscall.SIGTERM) }
	agent.WaitDelay = exitTimeout
	if err := agent.Start(); err != nil {
		return supervisor.LaunchFailed{Container: id, Reason: fmt.Sprintf("starting the agent: %v", err)}
	}
	status := 0
	if exit, ok := errors.AsType[*exec.ExitError](agent.Wait()); ok {
		status = exit.ExitCode()
		if wait, ok := exit.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
			status = 128 + int(wait.Signal())
		}
	}
	return supervisor.Completed{Container: id, Status: bootstrap.ScriptCode(int32(status), string(stderr)), Diagnostics: string(stderr)}
}

// filesOf leaves out an environment that is used in place.
func filesOf(manifest *pb.Manifest, service string) []*pb.File {
	return slices.DeleteFunc(slices.Clone(manifest.GetFiles()[service].GetFiles()), func(file *pb.File) bool {
		return file.GetRole() == pb.FileRole_FILE_ROLE_PYTHON_IN_PLACE
	})
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	const limit = 4096
	*h = append(*h, p[:min(len(p), limit-len(*h))]...)
	return len(p), nil
}
