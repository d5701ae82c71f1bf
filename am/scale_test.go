package am

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/appkey"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	"github.com/yarnctl/yarnctl/internal/container/agentlink"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/proto/yarnctl/v1/yarnctlpbconnect"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// simulationTimeout is far above what the largest takes on an idle machine.
	simulationTimeout = 10 * time.Minute
	// startingAtOnce stands for the pace at which nodes start containers.
	startingAtOnce = 32
)

// simulation is a real master in another process, with its agents and a client in this one. Each has a
// connection of its own.
type simulation struct {
	tb      testing.TB
	ctx     context.Context
	dir     appdir.Dir
	spec    *spec.Spec
	key     *pb.Key
	master  *exec.Cmd
	nodes   io.Writer
	address string
	api     yarnctlpbconnect.MasterServiceClient

	starting chan struct{}
	// lost ends with the agents on a third of the nodes.
	lost context.Context
	lose context.CancelFunc

	revision uint64
	running  map[string]bool
	failed   map[string]*pb.Failure
}

// simulate runs a service of that many instances, with that many tasks from a file unless it is 0.
func simulate(tb testing.TB, instances, taskCount int) *simulation {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), simulationTimeout)
	s := &simulation{
		tb: tb, ctx: ctx, dir: appdir.Dir{FS: appdir.Disk(), Root: tb.TempDir(), ID: simulatedApp},
		starting: make(chan struct{}, startingAtOnce), running: map[string]bool{}, failed: map[string]*pb.Failure{},
	}
	s.lost, s.lose = context.WithCancel(ctx)
	var agents sync.WaitGroup
	tb.Cleanup(agents.Wait)
	tb.Cleanup(cancel)
	fields := fmt.Sprint("instances: ", instances)
	if taskCount > 0 {
		fields += ", tasks: /params.csv"
	}
	s.spec, s.key = stage(tb, s.dir, "services: {worker: {script: work, resources: {memory: 1024, vcores: 1}, "+fields+"}}", taskCount)

	self, err := os.Executable()
	s.must(err)
	s.master = exec.CommandContext(ctx, self)
	s.master.Env = append(os.Environ(), simulatedRoot+"="+s.dir.Root)
	s.master.Stderr = os.Stderr
	s.nodes, err = s.master.StdinPipe()
	s.must(err)
	stdout, err := s.master.StdoutPipe()
	s.must(err)
	s.must(s.master.Start())
	tb.Cleanup(func() { _ = s.master.Wait() }) // finish has judged it, unless the test failed first

	lines := bufio.NewScanner(stdout)
	var pid, port int
	lines.Scan()
	_, err = fmt.Sscan(lines.Text(), &pid, &port)
	s.must(err)
	s.address = fmt.Sprint("127.0.0.1:", port)
	agents.Go(func() {
		for lines.Scan() {
			number, _ := strconv.Atoi(lines.Text())
			agents.Go(func() { s.agent(number) })
		}
	})
	conn, err := appkey.Dial(s.key, s.address)
	s.must(err)
	tb.Cleanup(conn.Close)
	s.api = yarnctlpbconnect.NewMasterServiceClient(conn.Client)
	return s
}

func (s *simulation) must(err error) {
	s.tb.Helper()
	if err != nil {
		s.tb.Fatal(err)
	}
}

// agent runs whatever it is told to, until it is dismissed or its node is lost.
func (s *simulation) agent(number int) {
	ctx := s.ctx
	if onLostThird(number) {
		ctx = s.lost
	}
	a := &simulatedAgent{}
	for ctx.Err() == nil && !s.attach(ctx, number, a) {
		time.Sleep(200 * time.Millisecond)
	}
}

func (s *simulation) attach(ctx context.Context, number int, a *simulatedAgent) (dismissed bool) {
	s.starting <- struct{}{}
	started := sync.OnceFunc(func() { <-s.starting })
	defer started()
	conn, err := agentlink.Dial(ctx, s.key, s.address)
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	a.mu.Lock()
	a.conn = conn
	a.send(&pb.AgentMessage{Message: &pb.AgentMessage_Hello{Hello: &pb.Hello{Container: containerName(number)}}})
	a.mu.Unlock()
	heartbeat := time.AfterFunc(0, a.beat)
	defer heartbeat.Stop()
	for {
		order := &pb.MasterMessage{}
		err := conn.Receive(order, time.Hour)
		started()
		if err != nil || order.GetDismiss() != nil {
			return err == nil
		}
		if pace := order.GetClock().GetPace(); pace != nil {
			heartbeat.Reset(time.Duration(pace.GetHeartbeatMs()) * time.Millisecond)
		}
		a.obey(order)
	}
}

// simulatedAgent sends what a real one would, with a log that is never short.
type simulatedAgent struct {
	mu     sync.Mutex
	conn   *agentlink.Conn
	latest pb.Report
	worker *pb.Worker
	pace   *pb.Pace
	// began and sampled are when its script started, and the age of its last sample.
	began   time.Time
	sampled time.Duration
}

// send ignores a failure, which shows in the next receive.
func (a *simulatedAgent) send(messages ...*pb.AgentMessage) { _ = agentlink.Send(a.conn, messages...) }

func (a *simulatedAgent) beat() {
	const sampleEvery = 10 * time.Second
	a.mu.Lock()
	defer a.mu.Unlock()
	usage := &pb.Usage{Instance: a.latest.GetInstance()}
	for ; !a.began.IsZero() && a.sampled < time.Since(a.began); a.sampled += sampleEvery {
		usage.ElapsedMs = append(usage.ElapsedMs, a.sampled.Milliseconds()+1)
		usage.MemoryBytes = append(usage.MemoryBytes, 1<<28)
		usage.CpuMs = append(usage.CpuMs, a.sampled.Milliseconds())
	}
	messages := []*pb.AgentMessage{{Message: &pb.AgentMessage_Clock{Clock: &pb.ClockQuestion{AskedAt: time.Now().UnixMicro()}}}}
	if len(usage.GetElapsedMs()) > 0 {
		messages = append(messages, &pb.AgentMessage{Message: &pb.AgentMessage_Usage{Usage: usage}})
	}
	a.send(messages...)
}

func (a *simulatedAgent) obey(order *pb.MasterMessage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch task := order.GetTask(); {
	case order.GetClock() != nil:
		a.pace = order.GetClock().GetPace()
		return
	case order.GetRun() != nil:
		a.latest.Instance = order.GetRun().GetInstance()
		a.worker = order.GetRun().GetWorker()
		a.began = time.Now()
	case order.GetStop() != nil:
		a.latest.Exit = &pb.Exit{Code: 143, Signal: "SIGTERM", Stopped: true, Tail: &pb.LogTail{Data: make([]byte, a.pace.GetTailBytes())}}
	case task.GetFinish():
		a.latest.Exit = &pb.Exit{}
	case task != nil:
		result := &pb.TaskResult{Task: task.GetTask(), Exit: &pb.Exit{}, DurationMs: 60_000, LogSize: 1000}
		a.send(&pb.AgentMessage{Message: &pb.AgentMessage_Tasks{Tasks: &pb.TaskReport{Worker: a.worker, Results: []*pb.TaskResult{result}}}})
		return
	case order.GetWelcome() == nil || a.latest.GetInstance() == "":
		return
	}
	a.send(&pb.AgentMessage{Message: &pb.AgentMessage_Report{Report: &a.latest}})
}

// await follows the state, as a waiting client does, until that many instances run and that many have failed.
func (s *simulation) await(running, failed int) {
	s.tb.Helper()
	for len(s.running) != running || len(s.failed) != failed {
		response, err := s.api.GetState(s.ctx, &pb.GetStateRequest{AfterRevision: s.revision, WaitMs: 1000})
		if s.ctx.Err() != nil {
			s.tb.Fatalf("%d run and %d have failed, want %d and %d: %v", len(s.running), len(s.failed), running, failed, err)
		}
		s.revision = max(s.revision, response.GetRevision())
		for _, i := range response.GetState().GetInstances() {
			delete(s.running, i.GetId())
			if i.GetState() == appstate.Running {
				s.running[i.GetId()] = true
			} else if i.GetFailure() != nil {
				s.failed[i.GetId()] = i.GetFailure()
			}
		}
	}
}

// loseThird returns once the instances that were on a third of the nodes run elsewhere.
func (s *simulation) loseThird() (lost int) {
	s.tb.Helper()
	response, err := s.api.GetState(s.ctx, &pb.GetStateRequest{})
	s.must(err)
	for _, i := range response.GetState().GetInstances() {
		if onLostThird(containerNumber(i.GetContainer())) {
			lost++
		}
	}
	_, err = fmt.Fprintln(s.nodes)
	s.must(err)
	s.lose()
	s.await(len(s.running), lost)
	return lost
}

// finish stops the application, and returns its history. The master fails if it leaves a goroutine behind.
func (s *simulation) finish() *pb.Record {
	s.tb.Helper()
	_, _ = s.api.Shutdown(s.ctx, &pb.ShutdownRequest{Status: pb.FinalStatus_FINAL_STATUS_SUCCEEDED}) // its exit is the answer
	return s.awaitEnd()
}

func (s *simulation) awaitEnd() *pb.Record {
	s.tb.Helper()
	s.must(s.master.Wait())
	record, err := s.dir.ReadRecord(s.ctx)
	s.must(err)
	return record
}

func TestLosingAThirdAtOnceCostsNothing(t *testing.T) {
	const instances = 60
	s := simulate(t, instances, 0)
	s.await(instances, 0)
	lost := s.loseThird()
	state := s.finish().GetState()

	if lost == 0 || len(state.GetInstances()) != instances+lost || state.GetServices()[0].GetFailures() != 0 {
		t.Errorf("after the loss of %d there are %d instances, and the service is %v", lost, len(state.GetInstances()), state.GetServices())
	}
	ranks := map[int32]bool{}
	for _, i := range state.GetInstances() {
		if i.GetState() == appstate.Killed {
			ranks[i.GetRank()] = true
		}
	}
	if len(ranks) != instances || state.GetApplication().GetOutcome().GetStatus() != pb.FinalStatus_FINAL_STATUS_SUCCEEDED {
		t.Errorf("%d ranks ran to the end of %v", len(ranks), state.GetApplication())
	}
}

func TestEachOfManyTasksIsRunOnce(t *testing.T) {
	const count = 3000
	s := simulate(t, 20, count)
	state := s.awaitEnd().GetState()
	var err error
	state.Tries, err = s.dir.ReadTries(s.ctx)
	s.must(err)
	listed, err := tasks.List(state, nil)
	s.must(err)
	if len(listed) != count || slices.ContainsFunc(listed, func(task tasks.Task) bool { return task.State != tasks.StateSucceeded || task.Tries != 1 }) {
		t.Errorf("%d tasks are listed, as %v", len(listed), state.GetServices()[0].GetTasks())
	}
}
