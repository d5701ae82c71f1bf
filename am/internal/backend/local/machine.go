package local

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/base/paths"
	"github.com/yarnctl/yarnctl/internal/container/bootstrap"
	"github.com/yarnctl/yarnctl/internal/files/archive"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Host is the node of every container in a local run.
const Host = "localhost"

// Machine is the [Site] of a local run. As on a node, each file is copied or unpacked once and linked into
// the containers, so that a script cannot change the user's original.
type Machine struct {
	dir         appdir.Dir
	credentials string
	containers  atomic.Int64

	mu      sync.Mutex
	fetched map[string]string // by source, time and type
}

// NewMachine returns a site under the application's staging directory. Its agents read the given credentials file.
func NewMachine(dir appdir.Dir, credentials string) *Machine {
	return &Machine{dir: dir, credentials: credentials, fetched: map[string]string{}}
}

// Allocate implements [Site].
func (m *Machine) Allocate() *pb.Container {
	return &pb.Container{Id: fmt.Sprintf("container_%06d", m.containers.Add(1)), Node: Host}
}

func (m *Machine) folder(container string) string { return filepath.Join(m.dir.Staging(), container) }

// Prepare implements [Site].
func (m *Machine) Prepare(ctx context.Context, files []*pb.File, container string) (string, []string, error) {
	folder := m.folder(container)
	logs := m.dir.LocalLogs(container)
	for _, dir := range []string{filepath.Join(folder, "tmp"), logs} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", nil, err
		}
	}
	for _, file := range files {
		fetched, err := m.fetch(ctx, file)
		if err != nil {
			return "", nil, err
		}
		if err := os.Symlink(fetched, filepath.Join(folder, file.GetName())); err != nil {
			return "", nil, err
		}
	}
	return folder, []string{
		"PWD=" + folder, bootstrap.EnvContainerID + "=" + container, bootstrap.EnvHost + "=" + Host,
		bootstrap.EnvLogDirs + "=" + logs, bootstrap.EnvLocalFile + "=" + m.credentials,
		"LOCAL_DIRS=" + filepath.Dir(folder),
	}, nil
}

// Check implements [Site].
func (m *Machine) Check(ctx context.Context, files []*pb.File) *pb.FileProblem {
	for _, file := range files {
		if _, err := m.fetch(ctx, file); err != nil {
			// It may name an entry of an archive, and the state can hold only UTF-8.
			return &pb.FileProblem{Message: strings.ToValidUTF8(err.Error(), "\uFFFD")}
		}
	}
	return nil
}

// Clean implements [Site].
func (m *Machine) Clean(ctx context.Context, container string) {
	_ = m.dir.FS.RemoveAll(ctx, m.folder(container)) // it goes with the staging directory at the latest
}

func (m *Machine) fetch(ctx context.Context, file *pb.File) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := fmt.Sprint(file.GetArchive(), file.GetModifiedAt(), file.GetPath())
	if path, ok := m.fetched[key]; ok {
		return path, nil
	}
	parent, err := os.MkdirTemp(m.dir.Staging(), "file")
	if err != nil {
		return "", err
	}
	path := filepath.Join(parent, filepath.Base(file.GetPath()))
	if file.GetArchive() {
		err = archive.Unpack(ctx, file.GetPath(), path)
	} else {
		err = paths.Copy(file.GetPath(), path, 0o500) // executable and read-only, as under YARN
	}
	if err != nil {
		_ = m.dir.FS.RemoveAll(ctx, parent) // it goes with the staging directory at the latest
		return "", err
	}
	m.fetched[key] = path
	return path, nil
}

// OwnContainer is the [Site] of the master's script under YARN: the master's own container, as it is.
type OwnContainer struct{ Container *pb.Container }

// Allocate implements [Site].
func (b OwnContainer) Allocate() *pb.Container { return b.Container }

// Prepare implements [Site].
func (OwnContainer) Prepare(context.Context, []*pb.File, string) (string, []string, error) {
	return "", nil, nil
}

// Check implements [Site].
func (OwnContainer) Check(context.Context, []*pb.File) *pb.FileProblem { return nil }

// Clean implements [Site].
func (OwnContainer) Clean(context.Context, string) {}
