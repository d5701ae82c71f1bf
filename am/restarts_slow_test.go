//go:build slow

package am

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/journal"
	"github.com/yarnctl/yarnctl/internal/base/vfs"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

func TestMillionRestartsLeaveTheMasterSmall(t *testing.T) {
	const restarts, samples = 1_000_000, 10
	logDir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		files := &memoryFS{files: map[string][]byte{}}
		dir := appdir.Dir{FS: files, Root: "/root", ID: simulatedApp}
		// The memory is for the file system, which shares the heap.
		stage(t, dir, `{master: {resources: {memory: 8 GiB}},
services: {worker: {instances: 1000, max_restarts: -1, restart: {max_delay: 200ms}, script: work, resources: {memory: 1024, vcores: 1}}}}`, 0)
		a, err := simulatedAttempt(t.Context(), dir, logDir, silentListener(make(chan struct{})))
		if err != nil {
			t.Fatal(err)
		}
		defer a.log.close()
		var failures atomic.Int64
		cluster := &simulatedCluster{}
		cluster.launch = func(number int) { cluster.emit(supervisor.Attached{Container: containerName(number)}) }
		cluster.actAsAgent = func(action supervisor.Action) {
			if run, ok := action.(supervisor.Run); ok && failures.Load() < restarts {
				failures.Add(1)
				cluster.emit(supervisor.Reported{Container: run.Container, Report: &pb.Report{
					Instance: run.Instance.GetId(), Exit: &pb.Exit{Code: 1, Tail: &pb.LogTail{Data: []byte("the database is away\n")}},
				}})
			}
		}
		a.platform = unregisteredPlatform{simulatedPlatform{cluster: cluster}}
		var master sync.WaitGroup
		defer master.Wait()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		master.Go(func() {
			if err := a.run(ctx); ctx.Err() == nil {
				t.Errorf("the master ended: %v", err)
				cancel()
			}
		})

		var heaps []int
		for sample := int64(1); sample <= samples && ctx.Err() == nil; {
			time.Sleep(time.Second)
			if size := files.size(dir.Journal()); size > 10<<20 {
				t.Fatalf("after %d restarts the journal has %d bytes", failures.Load(), size)
			}
			if failures.Load() >= sample*restarts/samples {
				synctest.Wait()
				heaps = append(heaps, liveHeap()-files.held())
				t.Logf("%d restarts: heap %d KiB, journal %d KiB, all files %d KiB",
					failures.Load(), heaps[len(heaps)-1]>>10, files.size(dir.Journal())>>10, files.size(dir.Root)>>10)
				sample++
			}
		}
		// A leak of 10 bytes a restart would show.
		if growth := heaps[len(heaps)-1] - heaps[0]; growth > 8<<20 {
			t.Errorf("the heap grew by %d KiB", growth>>10)
		}
		if log, err := os.Stat(a.log.file.Name()); err != nil || log.Size() > 32<<20 {
			t.Errorf("the master's log: %+v, %v", log, err)
		}
		time.Sleep(time.Second) // for the last reports to be saved
		state, err := journal.Load(ctx, files, dir.Journal())
		if err != nil || state.GetServices()[0].GetFailures() != restarts || len(state.GetInstances()) > 2000 {
			t.Errorf("after %d failures the journal lists %d instances of %v: %v", failures.Load(), len(state.GetInstances()), state.GetServices(), err)
		}
	})
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// unregisteredPlatform tells nobody of the master's port.
type unregisteredPlatform struct{ simulatedPlatform }

func (unregisteredPlatform) register(context.Context, int) error { return nil }

// silentListener is never called. A real one would keep the fake clock from advancing.
type silentListener chan struct{}

func (l silentListener) Accept() (net.Conn, error) {
	<-l
	return nil, net.ErrClosed
}

func (l silentListener) Close() error {
	select {
	case <-l:
	default:
		close(l)
	}
	return nil
}

func (silentListener) Addr() net.Addr { return &net.TCPAddr{Port: 1} }

// memoryFS holds files by their whole paths, and no folders.
type memoryFS struct {
	vfs.FS // nil: a master needs only the methods below
	mu     sync.Mutex
	files  map[string][]byte
}

func (m *memoryFS) sum(dir string, measure func([]byte) int) (total int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, data := range m.files {
		if strings.HasPrefix(name, dir+"/") {
			total += measure(data)
		}
	}
	return total
}

func (m *memoryFS) size(dir string) int {
	return m.sum(dir, func(data []byte) int { return len(data) })
}

func (m *memoryFS) held() int { return m.sum("", func(data []byte) int { return cap(data) }) }

func (m *memoryFS) read(name string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, found := m.files[name]
	if !found {
		return nil, fs.ErrNotExist
	}
	return data, nil
}

func (m *memoryFS) Stat(_ context.Context, name string) (vfs.Info, error) {
	_, err := m.read(name)
	return vfs.Info{}, err
}

func (m *memoryFS) Open(_ context.Context, name string, offset int64) (io.ReadCloser, error) {
	data, err := m.read(name)
	return io.NopCloser(bytes.NewReader(data[offset:])), err
}

func (m *memoryFS) List(_ context.Context, dir string) (entries []vfs.Info, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name := range m.files {
		if path.Dir(name) == dir {
			entries = append(entries, vfs.Info{Name: path.Base(name)})
		}
	}
	slices.SortFunc(entries, func(a, b vfs.Info) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

func (*memoryFS) MkdirAll(context.Context, string, fs.FileMode) error { return nil }

func (m *memoryFS) RemoveAll(_ context.Context, dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name := range m.files {
		if name == dir || strings.HasPrefix(name, dir+"/") {
			delete(m.files, name)
		}
	}
	return nil
}

func (m *memoryFS) Rename(_ context.Context, from, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, taken := m.files[to]; taken {
		return fs.ErrExist
	}
	m.files[to] = m.files[from]
	delete(m.files, from)
	return nil
}

func (m *memoryFS) Create(_ context.Context, name string) (vfs.Writer, error) {
	file := memoryFile{m, name}
	_, err := file.Write(nil)
	return file, err
}

type memoryFile struct {
	fs   *memoryFS
	name string
}

func (f memoryFile) Write(p []byte) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	f.fs.files[f.name] = append(f.fs.files[f.name], p...)
	return len(p), nil
}

func (memoryFile) Sync() error  { return nil }
func (memoryFile) Close() error { return nil }
