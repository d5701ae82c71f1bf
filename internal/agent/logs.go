package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/yarnctl/yarnctl/internal/agent/chans"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/base/wake"
	"github.com/yarnctl/yarnctl/internal/container/logcopy"
	"github.com/yarnctl/yarnctl/internal/container/logfile"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// chunkSize bounds one reply, so that a large log neither holds up a report nor takes the script's memory.
	chunkSize = 128 << 10
	// drainTimeout bounds the wait for a pipe that some process outside the agent's reach still holds.
	drainTimeout = time.Second
	// largestPipe is the most that Linux lets a script make its pipe hold.
	largestPipe = 1 << 20
	// fileSizeVariable, among a script's variables, sets the size in MiB at which its log is rotated.
	fileSizeVariable = "YARNCTL_LOG_FILE_MB"
	defaultFileSize  = "128"
)

// logStore holds the logs of the instances that have run in this container.
type logStore struct {
	dir   string
	clock masterClock
	// copier is nil unless the logs need a copy on HDFS.
	copier *logcopy.Copier

	mu    sync.Mutex
	files map[string]*logFile
}

func newLogStore(dir string) *logStore { return &logStore{dir: dir, files: map[string]*logFile{}} }

// logFile is one instance's standard output and error, in the order written.
type logFile struct {
	stored *logfile.Log
	clock  *masterClock
	mask   *masker
	buffer []byte
	// header is put before the next output.
	header string
	// input is the end of the pipe that the script writes to. A worker has a new pipe for each task.
	input, output *os.File
	drained       chan struct{}
	// midLine is set if the last output did not end its line, and warned once some has been lost.
	midLine, warned bool

	mu      sync.Mutex
	closed  bool
	last    time.Time // of the latest output
	storing bool      // output has been read, and is on its way to the disk
	changed wake.Broadcast
}

// create opens an instance's log, with a pipe.
func (s *logStore) create(instance string, env map[string]string, mask *masker) (*logFile, error) {
	fileSize, err := strconv.ParseUint(cmp.Or(env[fileSizeVariable], defaultFileSize), 10, 32)
	if err != nil || fileSize == 0 {
		return nil, fmt.Errorf("%s must be a whole number of MiB, at least 1, not %q", fileSizeVariable, env[fileSizeVariable])
	}
	l := &logFile{clock: &s.clock, mask: mask, buffer: make([]byte, 64<<10)}
	l.stored, err = logfile.Create(s.dir, instance, int64(fileSize)<<20, appstate.TailSize)
	if err != nil {
		return nil, fmt.Errorf("creating its log: %w", err)
	}
	if err := l.openPipe(); err != nil {
		l.stored.Close()
		return nil, err
	}
	s.mu.Lock()
	s.files[instance] = l
	s.mu.Unlock()
	return l, nil
}

// openPipe starts the goroutine that fills the log, which closePipe waits for.
func (l *logFile) openPipe() error {
	output, input, err := os.Pipe()
	if err != nil {
		return fmt.Errorf("creating its log's pipe: %w", err)
	}
	l.output = output
	l.input = input
	l.drained = make(chan struct{})
	go l.fill()
	return nil
}

// store is for the goroutine that fills the log or, while there is no pipe, for the script's.
func (l *logFile) store(data []byte) {
	if len(data) == 0 {
		return
	}
	if l.header != "" {
		data = append([]byte(l.header), data...)
		l.header = ""
	}
	l.midLine = data[len(data)-1] != '\n'
	// A full disk leaves a gap in the log, but must not stop the script.
	if err := l.stored.Append(data, l.clock.now().UnixMilli()); err != nil && !l.warned {
		fmt.Fprintf(os.Stderr, "yarnctl agent: part of the log is lost: %v\n", err)
		l.warned = true
	}
}

func (l *logFile) fill() {
	defer close(l.drained)
	defer func() { l.store(l.mask.flush()) }()
	buffer := l.buffer
	keep := func(data []byte) {
		l.mu.Lock()
		l.storing = true
		l.mu.Unlock()
		l.store(l.mask.next(data))
		l.update(func() {
			l.last = time.Now()
			l.storing = false
		})
	}
	for n, err := l.output.Read(buffer); err == nil; n, err = l.output.Read(buffer) {
		keep(buffer[:n])
	}
	// Reading also ends at closePipe's deadline. If a slow disk was the cause, the script's last output is still in the pipe.
	if pipe, err := l.output.SyscallConn(); err == nil {
		_ = pipe.Control(func(fd uintptr) { // it stays open until we return
			for left := largestPipe; left > 0; {
				n, _ := syscall.Read(int(fd), buffer) // it does not block
				if n <= 0 {
					return
				}
				keep(buffer[:n])
				left -= n
			}
		})
	}
}

func (l *logFile) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.changed.Send()
}

// lastOutput returns when the script last wrote, or the zero time if it never has.
func (l *logFile) lastOutput() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

// silence returns how long the script has written nothing. Output that waits for a paused agent or a slow disk
// counts as written just now.
func (l *logFile) silence() time.Duration {
	unread := false
	if pipe, err := l.output.SyscallConn(); err == nil {
		_ = pipe.Control(func(fd uintptr) { // a closed pipe holds nothing
			polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			_, _ = unix.Poll(polled, 0) // a failure sets no event
			unread = polled[0].Revents&unix.POLLIN != 0
		})
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if unread || l.storing {
		return 0
	}
	return time.Since(l.last)
}

// awaitWriters waits until no process has the log open any more.
func (l *logFile) awaitWriters(limit time.Duration) {
	_ = l.input.Close() // closing it twice does no harm
	chans.Wait(l.drained, time.After(limit), nil)
}

// closePipe returns once all that was written is in the log. It may be repeated.
func (l *logFile) closePipe() {
	l.awaitWriters(drainTimeout)
	_ = l.output.SetReadDeadline(time.Now()) // a pipe can have one
	<-l.drained
	_ = l.output.Close() // only read from
}

// finish closes the log and returns its end.
func (l *logFile) finish() *pb.LogTail {
	l.closePipe()
	tail := l.stored.Close()
	l.update(func() { l.closed = true })
	return &pb.LogTail{Offset: tail.Offset, Data: tail.Data, Times: tail.Marks.Encode()}
}

// read returns the next part of a log, waiting for output as long as the request allows.
func (s *logStore) read(ctx context.Context, request *pb.ReadLogRequest) (*pb.ReadLogResponse, error) {
	s.mu.Lock()
	l := s.files[request.GetInstance()]
	s.mu.Unlock()
	if l == nil {
		return nil, errors.New(request.GetInstance() + " has not run in this container")
	}
	timeout := time.After(millis(request.GetWaitMs()))
	for {
		l.mu.Lock()
		closed := l.closed
		changed := l.changed.Next()
		l.mu.Unlock()
		if closed || l.stored.Size() > request.GetOffset() || !chans.Wait(changed, timeout, ctx.Done()) {
			piece, err := l.stored.Read(request.GetOffset(), int(min(cmp.Or(request.GetMaxBytes(), chunkSize), chunkSize)))
			return &pb.ReadLogResponse{
				Offset: piece.Offset, Data: piece.Data, Times: piece.Marks.Encode(), Size: max(l.stored.Size(), piece.End()), Closed: closed,
			}, err
		}
	}
}
