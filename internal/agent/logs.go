package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/internal/appstate"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// chunkSize bounds one reply, so that a large log cannot hold up a report behind it.
	chunkSize = 256 << 10
	// drainWithin bounds the wait for a pipe that some process outside the agent's reach still holds.
	drainWithin = time.Second
)

// logStore holds the logs of the instances that have run in this container.
type logStore struct {
	dir string

	mu    sync.Mutex
	files map[string]*logFile
}

func newLogStore(dir string) *logStore { return &logStore{dir: dir, files: map[string]*logFile{}} }

// logFile is one instance's standard output and error, in the order written.
type logFile struct {
	path string
	// input is the end of the pipe that the script writes to.
	input, output *os.File
	drained       chan struct{}

	mu     sync.Mutex
	size   int64
	recent []byte // at least the last appstate.TailSize bytes, even if the disk took none of them
	closed bool
	last   time.Time     // of the latest output
	grown  chan struct{} // closed and replaced at each change
}

// create opens an instance's log and starts the goroutine that fills it, which finish waits for.
func (s *logStore) create(instance string) (*logFile, error) {
	l := &logFile{path: filepath.Join(s.dir, appstate.LogName(instance)), drained: make(chan struct{}), grown: make(chan struct{})}
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o640) // the NodeManager's group serves it
	if err != nil {
		return nil, fmt.Errorf("creating its log: %w", err)
	}
	if l.output, l.input, err = os.Pipe(); err != nil {
		return nil, errors.Join(fmt.Errorf("creating its log's pipe: %w", err), file.Close())
	}
	s.mu.Lock()
	s.files[instance] = l
	s.mu.Unlock()
	go l.fill(file)
	return l, nil
}

func (l *logFile) fill(file *os.File) {
	defer close(l.drained)
	defer file.Close()
	complain := sync.OnceFunc(func() { fmt.Fprintf(os.Stderr, "yarnctl agent: cannot write %s; is the disk full?\n", l.path) })
	buffer := make([]byte, 64<<10)
	for {
		n, err := l.output.Read(buffer)
		if err != nil {
			return
		}
		// A full disk leaves a hole in the log, but must not stop the script.
		if _, err := file.WriteAt(buffer[:n], l.size); err != nil {
			complain()
		}
		l.update(func() {
			if len(l.recent) > 2*appstate.TailSize {
				l.recent = append(l.recent[:0], l.recent[len(l.recent)-appstate.TailSize:]...)
			}
			l.last = time.Now()
			l.size, l.recent = l.size+int64(n), append(l.recent, buffer[:n]...)
		})
	}
}

func (l *logFile) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	close(l.grown)
	l.grown = make(chan struct{})
}

// lastOutput returns when the script last wrote, or the zero time if it never has.
func (l *logFile) lastOutput() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

// awaitWriters waits until no process has the log open any more.
func (l *logFile) awaitWriters(limit time.Duration) {
	_ = l.input.Close() // closing it twice does no harm
	wait(l.drained, time.After(limit), nil)
}

// finish closes the log and returns its end.
func (l *logFile) finish() *pb.LogTail {
	l.awaitWriters(drainWithin)
	_ = l.output.Close() // only read from
	<-l.drained
	data := l.recent[max(len(l.recent)-appstate.TailSize, 0):]
	l.update(func() { l.closed, l.recent = true, nil })
	return &pb.LogTail{Offset: l.size - int64(len(data)), Data: data}
}

// read returns the next part of a log, waiting for output as long as the request allows.
func (s *logStore) read(ctx context.Context, request *pb.ReadLogRequest) (*pb.ReadLogResponse, error) {
	s.mu.Lock()
	l := s.files[request.GetInstance()]
	s.mu.Unlock()
	if l == nil {
		return nil, fmt.Errorf("%s has not run in this container", request.GetInstance())
	}
	patience := time.After(time.Duration(request.GetWaitMs()) * time.Millisecond)
	for {
		l.mu.Lock()
		response, grown := &pb.ReadLogResponse{Size: l.size, Closed: l.closed}, l.grown
		l.mu.Unlock()
		if unread := response.GetSize() - request.GetOffset(); unread > 0 {
			response.Data = make([]byte, min(unread, chunkSize))
			return response, l.readAt(response.GetData(), request.GetOffset())
		}
		if response.GetClosed() || !wait(grown, patience, ctx.Done()) {
			return response, nil
		}
	}
}

func (l *logFile) readAt(data []byte, offset int64) error {
	file, err := os.Open(l.path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err = file.ReadAt(data, offset); errors.Is(err, io.EOF) {
		return errors.New("part of the log was never written; the node's disk may be full")
	}
	return err
}
