package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// flushFor lets a helper such as tee pass on the last output before it is killed as a leftover.
	flushFor = 100 * time.Millisecond
	// beforeYARNKills is within the 250 ms that YARN by default leaves between SIGTERM and SIGKILL.
	beforeYARNKills = 100 * time.Millisecond
)

// script is one instance: a bash process and everything that it starts.
type script struct {
	instance string
	procs    *reaper
	folder   *folder
	env      []string
	halts    chan *pb.Halt
	kills    chan struct{}
	// save uploads the outputs. It is nil if there are none.
	save func(ctx context.Context, notes io.Writer) error
	// ended delivers the exit once no process of the instance is left and its log is whole.
	ended chan *pb.Exit
}

func newScript(instance string, procs *reaper, folder *folder) *script {
	return &script{
		instance: instance, procs: procs, folder: folder,
		halts: make(chan *pb.Halt, 1), kills: make(chan struct{}), ended: make(chan *pb.Exit, 1),
	}
}

func (s *script) id() string {
	if s == nil {
		return ""
	}
	return s.instance
}

// start launches the script. The caller must run watch, which ends with a send on s.ended.
func (s *script) start(run *pb.Run, logs *logStore) (watch func(), err error) {
	env := s.folder.environment(run.GetEnv())
	if run.GetHadoopEnv() {
		if err := s.addHadoopEnv(env); err != nil {
			return nil, err
		}
	}
	log, err := logs.create(s.instance, env)
	if err != nil {
		return nil, err
	}
	s.env = flatten(env)
	exited, err := s.bash("script.sh", run.GetScript(), log.input)
	if err != nil {
		log.finish()
		return nil, err
	}
	return func() { s.ended <- s.watch(exited, log) }, nil
}

// bash runs text from a file, so that no command line or shell ever has to quote it.
func (s *script) bash(name, text string, output *os.File) (<-chan syscall.WaitStatus, error) {
	path, err := s.folder.write(name, text)
	if err != nil {
		return nil, err
	}
	return s.procs.start([]string{"bash", path}, s.env, output)
}

// halt starts a graceful stop, unless one is under way.
func (s *script) halt(order *pb.Halt) {
	select {
	case s.halts <- order:
	default:
	}
}

// kill ends the script at once. It may be called only once.
func (s *script) kill() { close(s.kills) }

func (s *script) watch(exited <-chan syscall.WaitStatus, log *logFile) *pb.Exit {
	status := s.await(exited, log)
	// Asked before the clean-up, whose own signals must not count.
	exit := &pb.Exit{Code: int32(status.ExitStatus()), Interrupted: s.procs.wasInterrupted()}
	if status.Signaled() {
		exit.Code, exit.Signal = 128+int32(status.Signal()), unix.SignalName(status.Signal())
	}
	// After an interruption YARN leaves a quarter of a second, which is for the report. A script that still
	// exits 0 has more likely signalled its own process group.
	if s.save == nil || (exit.GetInterrupted() && exit.GetCode() != 0) || isClosed(s.kills) {
		log.awaitWriters(flushFor)
		s.procs.killAll()
		if s.save != nil {
			exit.OutputsError = "its container was being ended"
		}
	} else {
		wait(s.procs.childless(), time.After(flushFor), nil)
		s.procs.killAll()
		s.saveOutputs(exit, log)
	}
	exit.Tail = log.finish()
	return exit
}

func (s *script) saveOutputs(exit *pb.Exit, log *logFile) {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	interrupted := s.procs.interrupted
	if exit.GetInterrupted() {
		interrupted = nil
	}
	go func() {
		select {
		case <-s.kills:
		case <-interrupted:
		case <-ctx.Done():
		}
		cancel(errors.New("its container was ended"))
	}()
	// A failed script's own last lines must stay the last in its log.
	notes := os.Stderr
	if exit.GetCode() == 0 {
		notes = log.input
	}
	if err := s.save(ctx, notes); err != nil {
		exit.OutputsError, exit.Interrupted = err.Error(), isClosed(s.procs.interrupted)
	}
}

// await returns the status of the script's bash, once there is nothing more to wait for.
func (s *script) await(exited <-chan syscall.WaitStatus, log *logFile) syscall.WaitStatus {
	interrupted := s.procs.interrupted
	var strays <-chan time.Time
	for {
		select {
		case status := <-exited:
			return status
		case <-interrupted:
			interrupted, strays = nil, time.After(beforeYARNKills)
			continue
		case <-strays:
			// YARN's SIGKILL reaches our process group alone. A signal that was not YARN's may have missed the script.
			s.procs.signalStrays(syscall.SIGKILL)
			s.procs.signalAll(syscall.SIGTERM)
			continue
		case order := <-s.halts:
			s.stopGracefully(order, log)
		case <-s.kills:
		}
		s.procs.killAll()
		select {
		case status := <-exited:
			return status
		default: // stuck in the kernel; it has its signal
			return syscall.WaitStatus(syscall.SIGKILL)
		}
	}
}

// stopGracefully runs the stop script, then sends SIGTERM, and waits for the whole tree rather than for bash:
// bash dies at once, while the program under it may be saving its work.
func (s *script) stopGracefully(order *pb.Halt, log *logFile) {
	grace := time.After(time.Duration(order.GetGraceMs()) * time.Millisecond)
	if order.GetScript() != "" {
		done, err := s.bash("stop.sh", order.GetScript(), log.input)
		if err != nil {
			fmt.Fprintf(os.Stderr, "yarnctl agent: running stop.script: %v\n", err)
		} else if !wait(done, grace, s.kills) {
			return
		}
	}
	s.procs.signalAll(syscall.SIGTERM)
	wait(s.procs.childless(), grace, s.kills)
}

// wait reports whether done came first.
func wait[T any](done <-chan T, limit <-chan time.Time, abort <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-limit:
	case <-abort:
	}
	return false
}
