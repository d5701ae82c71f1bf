package agent

import (
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/base/wake"
	"github.com/yarnctl/yarnctl/internal/container/logfile"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// tailsKept bounds the memory of a script that restarts without end while nothing can be saved.
const tailsKept = 8

// outbox holds what a master must be told: each exit until a master says that the journal has it, and always the
// latest report.
type outbox struct {
	// ready signals that there is something to take.
	ready wake.Signal

	mu         sync.Mutex
	entries    []outboxEntry // oldest first, one for each instance
	assignment *pb.Assignment
}

type outboxEntry struct {
	report      *pb.Report
	sent, saved bool
}

func newOutbox() *outbox { return &outbox{ready: wake.New()} }

func (o *outbox) assign(assignment *pb.Assignment) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.assignment = assignment
}

// hello tells a master which instances the reports will be about, since its journal may lack them.
func (o *outbox) hello(container string) *pb.Hello {
	o.mu.Lock()
	defer o.mu.Unlock()
	hello := &pb.Hello{Container: container, Assignment: o.assignment}
	for _, e := range o.entries {
		if !e.report.GetWaiting() {
			hello.Started = append(hello.Started, e.report.GetInstance())
		}
	}
	return hello
}

// add makes a report the latest.
func (o *outbox) add(report *pb.Report) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.entries = slices.DeleteFunc(o.entries, func(e outboxEntry) bool {
		return e.saved || e.report.GetExit() == nil || e.report.GetInstance() == report.GetInstance()
	})
	// The first failures keep their tails, since a verdict quotes the first.
	if last := len(o.entries) - 1; last >= tailsKept {
		o.entries[last].report = withTailOf(o.entries[last].report, 0)
	}
	o.entries = append(o.entries, outboxEntry{report: report})
	o.ready.Send()
}

// withTailOf returns a report with no more than that much of the log's end.
func withTailOf(report *pb.Report, size int32) *pb.Report {
	tail := report.GetExit().GetTail()
	if len(tail.GetData()) <= int(size) {
		return report
	}
	piece := logfile.Piece{Offset: tail.GetOffset(), Data: tail.GetData(), Marks: logfile.Decode(tail.GetTimes())}
	piece = piece.From(piece.End()-int64(size), int(size))
	short := proto.CloneOf(report)
	short.Exit.Tail = &pb.LogTail{Offset: piece.Offset, Data: slices.Clone(piece.Data), Times: piece.Marks.Encode()}
	return short
}

// atPace cuts a report's tail to this agent's share, if a master has given it one.
func atPace(report *pb.Report, pace *pb.Pace) *pb.Report {
	switch exit := report.GetExit(); {
	case pace == nil, exit.GetProbeFailure() != nil: // its verdict needs what came before the stacks
		return report
	case exit.GetCode() == 0 || exit.GetStopped():
		return withTailOf(report, pace.GetTailBytes())
	}
	return withTailOf(report, pace.GetFailureTailBytes())
}

// take returns the reports that have yet to be sent.
func (o *outbox) take() (reports []*pb.Report) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for n := range o.entries {
		if e := &o.entries[n]; !e.sent {
			e.sent = true
			reports = append(reports, e.report)
		}
	}
	return reports
}

// repeatAll has every report sent again, for a new connection.
func (o *outbox) repeatAll() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for n := range o.entries {
		o.entries[n].sent = false
	}
	o.ready.Send()
}

// repeat has an instance's report sent again.
func (o *outbox) repeat(instance string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if n := o.index(instance); n >= 0 {
		o.entries[n].sent = false
		o.ready.Send()
	}
}

// hasExit reports whether it holds the instance's exit.
func (o *outbox) hasExit(instance string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	n := o.index(instance)
	return n >= 0 && o.entries[n].report.GetExit() != nil
}

// markSaved lets go of an instance's exit and of those before it, which the journal has too.
func (o *outbox) markSaved(instance string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if n := o.index(instance); n >= 0 {
		o.entries[n].saved = true
		o.entries = slices.Delete(o.entries, 0, min(n+1, len(o.entries)-1))
	}
}

func (o *outbox) index(instance string) int {
	return slices.IndexFunc(o.entries, func(e outboxEntry) bool { return e.report.GetInstance() == instance })
}
