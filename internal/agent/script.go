package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/yarnctl/yarnctl/internal/agent/chans"
	"github.com/yarnctl/yarnctl/internal/agent/env"
	"github.com/yarnctl/yarnctl/internal/agent/outputs"
	"github.com/yarnctl/yarnctl/internal/agent/proc"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/container/logcopy"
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
	instance  string
	container string
	// oomKills is the count of its cgroup from before it started.
	oomKills int64
	tree     *proc.Tree
	folder   *env.Folder
	place    *pb.Place
	// variables become env once the files are in place, and the Python is known.
	variables   env.Variables
	env         []string
	fetch       env.Fetch
	reservation *portReservation
	// sendReport passes a report on the running script to the master.
	sendReport func(*pb.Report)
	ready      bool
	// quietSince is when a script that has hung last printed.
	quietSince time.Time
	// stopped is set once an order to stop has been acted on.
	stopped bool
	// worker is nil unless it runs tasks. task is then the order that it is carrying out, if any.
	worker      *worker
	task        *pb.RunTask
	mask        *masker
	connections connections
	stops       chan *pb.StopInstance
	kills       chan struct{}
	outputs     *outputs.Saver
	copier      *logcopy.Copier
	// ended delivers the exit once no process of the instance is left and its log is whole.
	ended chan *pb.Exit
}

func newScript(instance string, tree *proc.Tree, folder *env.Folder, sendReport func(*pb.Report)) *script {
	return &script{
		instance: instance, tree: tree, folder: folder, sendReport: sendReport,
		stops: make(chan *pb.StopInstance, 1), kills: make(chan struct{}), ended: make(chan *pb.Exit, 1),
	}
}

func (s *script) id() string {
	if s == nil {
		return ""
	}
	return s.instance
}

// report returns all that there is to say of the script before its exit. Each report replaces the last.
func (s *script) report() *pb.Report {
	return &pb.Report{Instance: s.instance, Place: s.place, Ready: s.ready}
}

// setUp gives the script its variables, its ports and its log. The caller must go on to run it.
func (s *script) setUp(ctx context.Context, run *pb.Run, a *agent) (*logFile, error) {
	reservation := a.reservation
	s.container = a.container.ID
	s.folder.Expect(run.GetFiles())
	variables := s.folder.Variables(run.GetEnv())
	maps.Copy(variables, run.GetSecrets())
	s.mask = newMasker(slices.Collect(maps.Values(run.GetSecrets())))
	if !a.container.GetLocal() {
		variables.AddHome(s.folder, run.GetEnv())
		variables.AddGPUs(ctx, s.tree, &a.gpus, int(run.GetGpus()))
	}
	s.place = reservation.place
	variables.AddPlace(reservation.place, reservation.chosen, run.GetEnv())
	if err := variables.AddPeers(s.folder, run.GetPeers()); err != nil {
		return nil, err
	}
	if run.GetReady() != nil || run.GetLive() != nil {
		variables.EnablePythonStacks()
	}
	if run.GetHadoopEnv() {
		if err := variables.AddHadoop(s.tree); err != nil {
			return nil, err
		}
	}
	saver, err := outputs.NewSaver(a.container, s.folder, run, variables)
	if err != nil {
		return nil, err
	}
	s.outputs = saver
	s.copier = a.logs.copier
	log, err := a.logs.create(s.instance, variables, s.mask)
	if err != nil {
		return nil, err
	}
	s.variables = variables
	s.fetch = fetchWith(a.container)
	s.reservation = reservation
	return log, nil
}

// run puts the files in place, checks that the outputs can be saved, starts the script, and returns its exit.
func (s *script) run(run *pb.Run, log *logFile, started func(*script)) *pb.Exit {
	var exited <-chan syscall.WaitStatus
	var path string
	var err error
	if len(run.GetFiles()) > 0 || s.outputs.NeedsCheck() || run.GetOutputsEveryMs() > 0 {
		err = s.unlessStopped(func(ctx context.Context) error { return s.getReady(ctx, run) })
	}
	if err == nil {
		s.env = s.variables.List()
		s.reservation.handOver()
		s.oomKills, _ = proc.OOMKills()
		path, err = s.folder.Write(env.ScriptFile, run.GetScript())
	}
	if err == nil && s.worker == nil {
		_, exited, err = s.tree.Start([]string{"bash", path}, s.env, log.input)
	}
	if err != nil {
		log.finish()
		exit := launchFailure(err)
		exit.Interrupted = chans.IsClosed(s.tree.Interrupted())
		return exit
	}
	started(s)
	s.sendReport(s.report())
	var exit *pb.Exit
	if s.worker != nil {
		exit = s.work(run, path, log)
	} else {
		exit = s.watch(exited, log, run)
	}
	return s.finish(exit, log)
}

func (s *script) getReady(ctx context.Context, run *pb.Run) error {
	s.folder.ForTasks = run.GetWorker() != nil
	err := s.folder.Fill(ctx, run.GetFiles(), s.fetch)
	if err == nil {
		err = s.variables.AddPython(s.tree, s.folder, run.GetFiles(), run.GetEnv())
	}
	if err == nil && s.outputs.NeedsCheck() {
		err = s.outputs.Check(ctx)
	}
	if err == nil {
		err = s.folder.Enter()
	}
	if err == nil && run.GetOutputsEveryMs() > 0 {
		err = s.outputs.Restore(ctx)
	}
	return err
}

// unlessStopped does work that an order to stop, a kill or SIGTERM cuts short.
func (s *script) unlessStopped(work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- work(ctx) }()
	select {
	case err := <-result:
		return err
	case <-s.stops:
	case <-s.kills:
	case <-s.tree.Interrupted():
	}
	cancel()
	<-result
	return errors.New("it was stopped first")
}

// bash runs text from a file, so that no command line or shell ever has to quote it.
func (s *script) bash(name, text string, output *os.File) (<-chan syscall.WaitStatus, error) {
	path, err := s.folder.Write(name, text)
	if err != nil {
		return nil, err
	}
	_, exited, err := s.tree.Start([]string{"bash", path}, s.env, output)
	return exited, err
}

// stop starts a graceful stop, unless one is under way.
func (s *script) stop(order *pb.StopInstance) {
	select {
	case s.stops <- order:
	default:
	}
}

// kill ends the script at once. It may be called only once.
func (s *script) kill() { close(s.kills) }

// watch waits for the script's end, kills what it left running, and saves its outputs.
func (s *script) watch(exited <-chan syscall.WaitStatus, log *logFile, run *pb.Run) *pb.Exit {
	exit := &pb.Exit{}
	stopSaving := s.saveRegularly(millis(run.GetOutputsEveryMs()))
	status := s.await(exited, log, run, exit)
	stopSaving()
	exit.Code = int32(proc.ExitCode(status))
	// Asked before the clean-up, whose own signals must not count.
	exit.Interrupted = s.tree.WasInterrupted()
	exit.Stopped = s.stopped
	exit.OutOfMemory = s.ranOutOfMemory(exit.GetCode())
	if status.Signaled() {
		exit.Signal = unix.SignalName(status.Signal())
	}
	// After an interruption YARN leaves a quarter of a second, which is for the report. Only a script that we
	// stopped will not run again, so only its outputs are worth a try.
	failed := exit.GetCode() != 0 && (!s.stopped || s.worker != nil)
	hasOutputs := len(run.GetOutputs()) > 0
	if !hasOutputs || (exit.GetInterrupted() && !s.stopped) || chans.IsClosed(s.kills) {
		log.awaitWriters(flushFor)
		s.tree.KillAll()
		if hasOutputs {
			exit.OutputsError = "its container was being ended"
		}
	} else {
		chans.Wait(s.tree.Empty(), time.After(flushFor), nil)
		s.tree.KillAll()
		s.saveOutputs(exit, log, failed)
	}
	return exit
}

// finish closes the log of an instance that has ended.
func (s *script) finish(exit *pb.Exit, log *logFile) *pb.Exit {
	s.connections.close()
	exit.Tail = log.finish()
	if s.copier.Wanted() && !exit.GetInterrupted() && !chans.IsClosed(s.kills) {
		s.copyLogs()
	}
	if exit.GetHung() != "" {
		exit.SilentMs = time.Since(s.quietSince).Milliseconds()
	}
	return exit
}

// ranOutOfMemory reports whether a kill by the kernel explains an exit code. In a cgroup that is shared with
// other programs the victim may be theirs, so there the script must have died of SIGKILL itself.
func (s *script) ranOutOfMemory(code int32) bool {
	if code == 0 {
		return false
	}
	kills, cgroup := proc.OOMKills()
	killed := code == 128+int32(syscall.SIGKILL)
	return kills > s.oomKills && (killed || strings.Contains(cgroup, s.container))
}

// untilEnded returns a context that ends with a kill, or when interrupted is closed.
func (s *script) untilEnded(interrupted <-chan struct{}) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() {
		select {
		case <-s.kills:
		case <-interrupted:
		case <-ctx.Done():
		}
		cancel(errors.New("its container was ended"))
	}()
	return ctx, func() { cancel(nil) }
}

// await returns the status of the script's bash, once there is nothing more to wait for. If a probe ends
// the script, it notes why in exit.
func (s *script) await(exited <-chan syscall.WaitStatus, log *logFile, run *pb.Run, exit *pb.Exit) syscall.WaitStatus {
	findings, stopProbing := s.probe(run, log)
	defer stopProbing()
	interrupted := s.tree.Interrupted()
	var killStrays, timeout <-chan time.Time
	if limit := s.task.GetTimeoutMs(); limit > 0 {
		timeout = time.After(millis(limit))
	}
	for {
		select {
		case status := <-exited:
			return status
		case <-interrupted:
			interrupted = nil
			killStrays = time.After(beforeYARNKills)
			continue
		case <-killStrays:
			// YARN's SIGKILL will end only the agent and the script's process group, so kill the rest now.
			s.tree.SignalOutsideGroup(syscall.SIGKILL)
			continue
		case order := <-s.stops:
			s.stopped = true
			stopProbing()
			s.stopGracefully(order, log)
		case <-timeout:
			exit.TimedOut = true
			stopProbing()
			s.stopGracefully(s.task.GetStop(), log)
		case found := <-findings:
			exit.ProbeFailure = found.GetProbeFailure()
			s.quietSince = log.lastOutput()
			_, _ = io.WriteString(log.input, "\n"+appstate.Note(findingOf(exit))) // the verdict says it too
			proc.DumpPythonStacks(s.kills)
		case <-s.kills:
		}
		s.tree.KillAll()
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
func (s *script) stopGracefully(order *pb.StopInstance, log *logFile) {
	grace := time.After(millis(order.GetGraceMs()))
	if s.worker == nil {
		chans.Wait(s.connections.close(), time.After(min(millis(order.GetGraceMs())/2, longestDrain)), s.kills)
	}
	if order.GetScript() != "" {
		done, err := s.bash("stop.sh", order.GetScript(), log.input)
		if err != nil {
			fmt.Fprintf(os.Stderr, "yarnctl agent: running stop.script: %v\n", err)
		} else if !chans.Wait(done, grace, s.kills) {
			return
		}
	}
	s.tree.SignalAll(syscall.SIGTERM)
	chans.Wait(s.tree.Empty(), grace, s.kills)
}
