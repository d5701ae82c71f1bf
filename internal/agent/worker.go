package agent

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/agent/chans"
	"github.com/yarnctl/yarnctl/internal/agent/env"
	"github.com/yarnctl/yarnctl/internal/agent/proc"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	"github.com/yarnctl/yarnctl/internal/base/wake"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// taskTail is how much of a failed task's output goes with its result.
const taskTail = 16 << 10

// worker passes orders to a script that runs tasks.
type worker struct {
	orders *wake.Queue[*pb.RunTask]
	tries  *tryBox
}

func newWorker(tries *tryBox) *worker {
	return &worker{orders: wake.NewQueue[*pb.RunTask](), tries: tries}
}

// offer drops an order that is repeated. The worker may be nil.
func (w *worker) offer(order *pb.RunTask) {
	if w != nil && (order.GetFinish() || w.tries.accept(order.GetTask())) {
		w.orders.Add(order)
	}
}

// work runs the script at path for each task that it is given, and returns the worker's own exit.
func (s *script) work(run *pb.Run, path string, log *logFile) *pb.Exit {
	log.closePipe()
	folder := s.folder.TakeInventory()
	for {
		orders := s.worker.orders.Ready()
		if s.worker.tries.isFull() {
			orders = nil
		}
		select {
		case <-s.stops:
			return &pb.Exit{Stopped: true}
		case <-s.kills:
			return &pb.Exit{Stopped: true}
		case <-s.tree.Interrupted():
			return &pb.Exit{Interrupted: true}
		case <-s.worker.tries.room:
			continue
		case <-orders:
		}
		for _, order := range s.worker.orders.Take() {
			if order.GetFinish() {
				return &pb.Exit{}
			}
			exit := s.runTask(order, run, path, log)
			if exit.GetInterrupted() || exit.GetStopped() {
				return exit
			}
			if !folder.Restore() {
				if err := s.refill(run); err != nil {
					return launchFailure(err)
				}
				folder = s.folder.TakeInventory()
			}
		}
	}
}

// runTask reports the task's result, unless the container is being ended: only the master can learn why.
func (s *script) runTask(order *pb.RunTask, run *pb.Run, path string, log *logFile) *pb.Exit {
	s.task = order
	began := time.Now()
	header := tasks.Header(order.GetTask().GetTask())
	start := log.stored.Size() + int64(len(header))
	log.header = header
	exit := s.startTask(order, run, path, log)
	log.closePipe()
	log.header = ""
	exit.Stopped = s.stopped || chans.IsClosed(s.kills)
	result := &pb.TaskResult{
		Task: order.GetTask(), Exit: proto.CloneOf(exit), DurationMs: time.Since(began).Milliseconds(), LogSize: max(log.stored.Size()-start, 0),
	}
	if exit.GetCode() != 0 || exit.GetTimedOut() {
		result.Exit.Tail = log.tailFrom(start)
	}
	if log.midLine {
		log.store([]byte("\n"))
	}
	result.LogEnd = log.stored.Size()
	s.mask.hideIn(result.GetExit())
	if !exit.GetInterrupted() {
		s.worker.tries.add(result)
	}
	return exit
}

func (s *script) startTask(order *pb.RunTask, run *pb.Run, path string, log *logFile) *pb.Exit {
	// A local run inherits its submitter's variables, who may be a task too.
	variables := slices.DeleteFunc(slices.Clone(s.env), func(pair string) bool {
		return strings.HasPrefix(pair, "YARNCTL_PARAM_") || strings.HasPrefix(pair, "YARNCTL_TASK=")
	})
	variables = append(variables, env.Variables(order.GetEnv()).List()...)
	if err := log.openPipe(); err != nil {
		return launchFailure(err)
	}
	_, exited, err := s.tree.Start([]string{"bash", path}, variables, log.input)
	if err != nil {
		return launchFailure(err)
	}
	exit := s.watch(exited, log, run)
	if exit.GetCode() != 0 {
		s.oomKills, _ = proc.OOMKills()
	}
	return exit
}

// refill makes the folder anew, after a task has changed what it was given.
func (s *script) refill(run *pb.Run) error {
	return s.unlessStopped(func(ctx context.Context) error {
		err := s.folder.Reset(ctx)
		if err == nil {
			err = s.folder.Fill(ctx, run.GetFiles(), s.fetch)
		}
		if err == nil {
			err = env.Variables{}.AddPeers(s.folder, run.GetPeers())
		}
		if err == nil {
			_, err = s.folder.Write(env.ScriptFile, run.GetScript())
		}
		return cmp.Or(err, s.folder.Enter())
	})
}

// tailFrom returns the end of what has been written since start. The tail's offset counts from there.
func (l *logFile) tailFrom(start int64) *pb.LogTail {
	from := max(start, l.stored.Size()-taskTail)
	piece, _ := l.stored.Read(from, taskTail) // so recent a part is in memory
	return &pb.LogTail{Offset: from - start, Data: piece.Data}
}
