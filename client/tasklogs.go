package client

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/logread"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/base/pause"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/proto/yarnctl/v1/yarnctlpbconnect"
)

// taskLogPoll paces a follower of one task.
const taskLogPoll = 500 * time.Millisecond

// taskLog follows where the tries of one task are in their workers' logs.
type taskLog struct {
	app    *Application
	index  int
	reader tasks.Reader
	// read has how much of each try has been yielded, by its worker and sequence number.
	read map[tryKey]int64
	// running is the worker that had the task at the last look, and ended is set once the task will not run again.
	running *pb.Instance
	ended   bool
}

type tryKey struct {
	worker   string
	sequence int64
}

func (a *Application) taskLogReader(index int) func(context.Context, logread.Application, logread.Options, func(*logread.Line) bool) error {
	return func(ctx context.Context, access logread.Application, options logread.Options, yield func(*logread.Line) bool) error {
		t := &taskLog{app: a, index: index, read: map[tryKey]int64{}}
		var reader logread.PartReader
		for first := true; ; first = false {
			o, parts, err := t.next(ctx, options)
			if err != nil {
				return err
			}
			more, err := reader.Read(ctx, access, o.logSnapshot(), parts, options.Filter, yield)
			if first && len(t.read) == 0 && (!options.Follow || t.ended) {
				a.client.notify("task %d has not been tried in %s; yarnctl tasks says why", index, a.id)
			}
			if !more || err != nil || !options.Follow || t.ended {
				return err
			}
			if first && options.CaughtUp != nil {
				options.CaughtUp()
			}
			options.Tail = nil
			if err := pause.Sleep(ctx, taskLogPoll); err != nil {
				return err
			}
		}
	}
}

// next returns the parts that are new. Of a try that is running, only what had been written before it was seen to run is
// sure to be its own. So each look measures that log first, and the first look is made twice.
func (t *taskLog) next(ctx context.Context, options logread.Options) (*observation, []logread.Part, error) {
	var parts []logread.Part
	for {
		measured, size := t.running, t.measure(ctx)
		o, err := t.app.observeTries(ctx, t.reader.Offset)
		if err != nil {
			return nil, nil, err
		}
		ended, err := t.advance(o, options.Target)
		if err != nil {
			return nil, nil, err
		}
		parts = append(parts, ended...)
		if t.running != nil && t.running.GetId() == measured.GetId() && t.running.GetTask().GetSequence() == measured.GetTask().GetSequence() {
			try := t.running.GetTask()
			part := t.unread(t.running, try.GetSequence(), try.GetLogStart(), max(size-try.GetLogStart(), 0))
			part.Growing = options.Follow
			return o, append(parts, part), nil
		}
		if t.running == nil || measured != nil {
			return o, parts, nil
		}
	}
}

// measure returns the size of the running worker's log, or 0.
func (t *taskLog) measure(ctx context.Context) int64 {
	conn := t.app.connection()
	if t.running == nil || conn == nil {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	request := &pb.ReadLogRequest{Instance: t.running.GetId(), Offset: math.MaxInt64}
	response, _ := yarnctlpbconnect.NewMasterServiceClient(conn.Client).ReadLog(ctx, request) // the rest is read when the try has ended
	return response.GetSize()
}

// advance moves on to an observation, and returns what is unread of the tries that have ended.
func (t *taskLog) advance(o *observation, target string) (parts []logread.Part, err error) {
	services, err := o.taskServices(target)
	t.ended = o.State.Ended()
	switch {
	case err != nil || len(services) == 0:
		return nil, err
	case len(services) > 1:
		return nil, errkind.Errorf(ErrInvalid, "several services of %s have tasks; name one, such as %s", o.ID, services[0].GetName())
	case t.index < 0 || t.index >= int(services[0].GetTasks().GetTotal()):
		return nil, errkind.Errorf(ErrNotFound, "%s has no task %d; its %d tasks count from 0", services[0].GetName(), t.index, services[0].GetTasks().GetTotal())
	}
	service := services[0].GetName()
	listed := map[string]*pb.Instance{}
	t.running = nil
	for _, i := range o.state.GetInstances() {
		listed[i.GetId()] = i
		if i.GetService() == service && i.GetTask() != nil && int(i.GetTask().GetTask()) == t.index {
			t.running = i
		}
	}
	var last *pb.Try
	err = t.reader.Read(o.state.GetTries(), func(w *pb.Worker, try *pb.Try) {
		if w.GetService() != service || int(try.GetTask()) != t.index {
			return
		}
		last = try
		if try.GetEnd() != tasks.Refunded {
			forgotten := &pb.Instance{Id: w.GetInstance(), Service: service, Rank: w.GetRank(), Container: w.GetContainer(), State: appstate.Succeeded}
			parts = append(parts, t.unread(cmp.Or(listed[w.GetInstance()], forgotten), try.GetSequence(), try.GetLogStart(), *cmp.Or(try.LogSize, new(int64(-1)))))
		}
	})
	t.ended = t.ended || (last != nil && (last.GetEnd() == tasks.Succeeded || last.GetEnd() == tasks.Failed))
	return parts, err
}

// unread returns the rest of a try's log. A size of -1 is all that there is.
func (t *taskLog) unread(worker *pb.Instance, sequence, start, size int64) logread.Part {
	key := tryKey{worker.GetId(), sequence}
	done := t.read[key]
	if size >= 0 {
		size = max(size-done, 0)
	}
	return logread.Part{Instance: worker, Start: start + done, Size: size, Taken: func(size int64) { t.read[key] = done + size }}
}
