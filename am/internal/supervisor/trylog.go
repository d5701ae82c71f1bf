package supervisor

import (
	"cmp"
	"time"

	"github.com/yarnctl/yarnctl/internal/app/tasks"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// saveTriesAfter gathers tries, so that short tasks do not each cost a flush of the journal. Their agents keep them
	// meanwhile.
	saveTriesAfter = 100 * time.Millisecond
	// maxKinds bounds the ways of failing that are told apart, and maxMessages the tries whose error is kept.
	maxKinds    = 200
	maxMessages = 10_000
)

// tryLog is the supervisor's end of the log of tries.
type tryLog struct {
	// Reader has the workers and kinds of the whole log, and the length of what has been handed over to be saved.
	tasks.Reader
	unsaved []byte
	// dueAt is when to save, or 0 if nothing about tasks has changed.
	dueAt int64
	// restored is the log as an earlier master left it, until the first change has repeated it.
	restored []*pb.Chunk
	byWorker map[string]*loggedWorker
	// toAcknowledge are those with unsaved tries.
	toAcknowledge []*loggedWorker
	kinds         map[[2]string]int32 // by service and kind
	messages      int
}

type loggedWorker struct {
	*pb.Worker
	number int32
	// sequence is that of its latest try in the log.
	sequence int64
	unsaved  bool
}

func (s *Supervisor) scheduleTriesSave() {
	s.tries.dueAt = cmp.Or(s.tries.dueAt, s.after(saveTriesAfter))
}

func (l *tryLog) worker(w *pb.Worker) *loggedWorker {
	if l.byWorker[w.GetInstance()] == nil {
		l.unsaved = tasks.Append(l.unsaved, &pb.TryEntry{Worker: w})
		l.Workers = append(l.Workers, w)
		l.byWorker[w.GetInstance()] = &loggedWorker{Worker: w, number: int32(len(l.Workers))}
	}
	return l.byWorker[w.GetInstance()]
}

// acknowledge has a worker told, with the next save, how far the journal has its tries.
func (s *Supervisor) acknowledge(w *loggedWorker) {
	s.scheduleTriesSave()
	if !w.unsaved {
		w.unsaved = true
		s.tries.toAcknowledge = append(s.tries.toAcknowledge, w)
	}
}

// kind returns the number of a task's way of failing for good, or 0 if there are too many.
func (l *tryLog) kind(service string, try *pb.Try, failure *pb.Failure) int32 {
	key := [2]string{service, verdict.KindOf(failure)}
	if l.kinds[key] == 0 && len(l.Kinds) < maxKinds {
		kind := &pb.FailureKind{Worker: try.GetWorker(), Task: try.GetTask(), ExitCode: try.ExitCode, Failure: failure}
		l.unsaved = tasks.Append(l.unsaved, &pb.TryEntry{Kind: kind})
		l.Kinds = append(l.Kinds, kind)
		l.kinds[key] = int32(len(l.Kinds))
	}
	return l.kinds[key]
}

func (s *Supervisor) logTry(svc *service, try *pb.Try) {
	if try.GetMessage() != "" {
		s.tries.messages++
	}
	if s.tries.messages > maxMessages {
		try.Message = ""
	}
	s.tries.unsaved = tasks.Append(s.tries.unsaved, &pb.TryEntry{Try: try})
	svc.tasks.apply(try)
	s.scheduleTriesSave()
}

// restoreTries replays what an earlier master saved.
func (s *Supervisor) restoreTries(log []*pb.Chunk) {
	l := &s.tries
	l.restored = log
	sequences := map[int32]int64{}
	// The journal's checksums have passed it.
	_ = l.Read(log, func(w *pb.Worker, try *pb.Try) {
		sequences[try.GetWorker()] = max(sequences[try.GetWorker()], try.GetSequence())
		s.service(w.GetService()).tasks.apply(try)
		if try.GetMessage() != "" {
			l.messages++
		}
	})
	for n, w := range l.Workers {
		l.byWorker[w.GetInstance()] = &loggedWorker{Worker: w, number: int32(n + 1), sequence: sequences[int32(n+1)]}
	}
	for n, kind := range l.Kinds {
		l.kinds[[2]string{l.Workers[kind.GetWorker()-1].GetService(), verdict.KindOf(kind.GetFailure())}] = int32(n + 1)
	}
}

// FlushTasks has the next change show the tasks exactly as they stand.
func (s *Supervisor) FlushTasks() {
	if s.tries.dueAt != 0 {
		s.tries.dueAt = 1 // long past
	}
}

// takeTries returns the chunks to save. It also brings the counts and each worker's task up to date, which change too
// often to be saved every time. Whatever else is saved may follow from a try, so the tries go with it.
func (s *Supervisor) takeTries(othersChanged bool) []*pb.Chunk {
	l := &s.tries
	chunks := l.restored
	l.restored = nil
	if l.dueAt == 0 || (!othersChanged && !s.due(l.dueAt)) {
		return chunks
	}
	l.dueAt = 0
	s.showTasks()
	for _, w := range l.toAcknowledge {
		w.unsaved = false
		s.emit(TriesSaved{Container: w.GetContainer().GetId(), Sequence: w.sequence})
	}
	l.toAcknowledge = nil
	if len(l.unsaved) > 0 {
		chunks = append(chunks, &pb.Chunk{Offset: l.Offset, Data: l.unsaved})
		l.Offset += int64(len(l.unsaved))
		l.unsaved = nil
	}
	return chunks
}

func (s *Supervisor) showTasks() {
	var ended, total int32
	for _, svc := range s.services {
		if svc.tasks == nil {
			continue
		}
		svc.Tasks = svc.tasks.counts()
		ended += svc.GetTasks().GetSucceeded() + svc.GetTasks().GetFailed()
		total += svc.GetTasks().GetTotal()
		for _, i := range svc.active {
			if i.held != nil && i.GetTask() != i.held.work.task {
				i.Task = i.held.work.task
				s.markChanged(i)
			}
		}
	}
	s.app.Progress = float32(ended) / float32(total)
}
